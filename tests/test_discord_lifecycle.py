"""Starting, stopping and killing `familiar run`."""

import signal

from tests.loopback.discord import Fault
from tests.loopback.model import Answer
from tests.loopback.process import Process
from tests.loopback.stage import ANN, Stage, prompt
from tests.loopback.waiting import until


def complaint(process: Process) -> str:
    """What a process said on refusing to start, in lower case."""
    assert process.returncode != 0
    assert "Traceback" not in process.stderr
    assert "Unclosed" not in process.stderr
    return process.stderr.lower()


async def test_a_wrong_token_is_explained_and_not_printed(offline: Stage) -> None:
    offline.familiar.env["DISCORD_TOKEN"] = "stale.secret"

    said = complaint(await offline.familiar.cli("run"))

    assert "discord_token" in said
    assert "stale.secret" not in said


async def test_a_missing_intent_is_explained(offline: Stage) -> None:
    offline.discord.content_intent = False

    assert "message content" in complaint(await offline.familiar.cli("run"))


async def test_an_unknown_key_is_named_with_its_file(offline: Stage) -> None:
    offline.configure(typing_simulation={"chars_per_sec": 40})

    said = complaint(await offline.familiar.cli("run"))

    assert "character.toml" in said
    assert "chars_per_sec" in said
    assert offline.discord.gateway.identifies == 0


async def test_a_second_process_is_refused_and_a_fatal_close_ends_the_first(offline: Stage) -> None:
    channel = offline.channel()
    offline.will_say(Answer(stall_after=0))

    async with offline.familiar.running() as first:
        assert "already" in complaint(await offline.familiar.cli("run"))
        offline.discord.say(channel, ANN, "Aria?")
        await until(lambda: offline.replies)

        await offline.discord.gateway.socket.close(code=4004)

        assert await first.wait() != 0
    assert offline.discord.gateway.identifies == 1
    assert not any(sign in first.stderr for sign in ("Task was destroyed", "never retrieved", "Unclosed"))


async def test_history_survives_a_kill_and_a_sigterm_in_the_middle_of_a_send(offline: Stage) -> None:
    discord, familiar, channel = offline.discord, offline.familiar, offline.channel()
    unanswered, slow = Fault(lands=True, held=True), Fault(delay_s=0.5)
    discord.inject("send", channel, unanswered, slow)
    offline.will_say("One.\n\nTwo.", "Uno.\n\nDos.")

    async with familiar.running() as process:
        await offline.ask(channel, "Aria, count")
        await process.stop(signal.SIGKILL)

    async with familiar.running() as process:
        discord.say(channel, ANN, "Aria, again")
        await until(lambda: slow.struck)
        assert await process.stop() == 0

    assert channel.posted == ["One.", "Uno."]
    assert "One." in prompt(offline.replies[1])
    assert "Traceback" not in process.stderr
    assert [(turn["text"], turn.get("unconfirmed", False)) for turn in await familiar.history(channel)] == [
        ("Aria, count", False),
        ("One.", True),
        ("Aria, again", False),
        ("Uno.", False),
    ]


async def test_sigterm_does_not_wait_for_ever_on_a_hung_send(offline: Stage) -> None:
    channel, hung = offline.channel(), Fault(held=True)
    offline.discord.inject("send", channel, hung)

    async with offline.familiar.running() as process:
        offline.discord.say(channel, ANN, "Aria?")
        await until(lambda: hung.struck)
        assert await process.stop() == 0

    assert "Traceback" not in process.stderr
