"""What the real process tells of its turns: the log, `/familiar why`, `stats` and `doctor`."""

import json
import socket

from pytest import approx

from tests.loopback.model import Answer
from tests.loopback.stage import ANN, OPERATOR


async def test_a_turn_is_told_in_the_log_to_a_moderator_and_in_the_stats(offline):
    offline.configure(
        llm={"reply": {"model": "speaker", "prices": {"input": 10, "output": 0}, "paid": True}},
        dashboard={"port": 0},
    )
    discord, guild = offline.discord, offline.discord.add_guild()
    discord.add_role(guild, "Staff", [OPERATOR], manage_guild=True)
    channel = offline.familiar.summon(discord.add_channel(guild))
    offline.will_say(Answer("Hello.", prompt_tokens=1000))
    async with offline.familiar.spawn("run", "--log-json") as process:
        await process.logged("is online")
        assert "no turn" in (await discord.command(channel, OPERATOR, "/familiar why")).text
        await offline.ask(channel, "Aria, the lantern?")
        await process.logged("answered after")
        why = await discord.command(channel, OPERATOR, "/familiar why")
        assert why.ephemeral
        assert "It was addressed, so it answered." in why.text
        assert "Manage Server" in (await discord.command(channel, ANN, "/familiar why")).text
        assert await process.stop() == 0
    records = [json.loads(line) for line in process.stderr.splitlines()]
    assert sum("?token=" in record["message"] for record in records) == 2
    [turn] = [record for record in records if "outcome" in record]
    assert (turn["prompt_tokens"], turn["usd"]) == (1000, approx(0.01))
    assert 0 < turn["first_token_s"] < turn["first_message_s"]
    assert "lantern" not in process.stderr

    stats = json.loads((await offline.familiar.cli("stats", "--json")).stdout)
    assert (stats["outcomes"], stats["slots"]["reply"]["usd"]) == ({"answered": 1}, approx(0.01))
    assert stats["stages"]["first token"]["p50_ms"] == approx(turn["first_token_s"] * 1000, abs=0.1)
    table = (await offline.familiar.cli("stats")).stdout
    assert "p95 ms" in table
    assert "0.0100" in table


async def test_doctor_fails_a_wrong_extension_and_only_warns_of_optional_pieces(offline):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        offline.configure(dashboard={"port": taken.getsockname()[1]}, flow={"sinks": ["nowhere:nothing"]})
        done = await offline.familiar.cli("doctor")
    findings = [line.split(":")[0] for line in done.stdout.splitlines() if line.startswith(("FAIL", "warn"))]
    assert findings == ["FAIL  extensions", "warn  embedding model", "warn  dashboard"]
    assert "1 of the checks failed" in done.stderr
