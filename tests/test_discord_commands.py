"""Slash commands, who may use them, and settings edited while the familiar runs."""

import tomllib
from typing import Any

import pytest
from discord import Permissions

from tests.loopback.discord import Channel, User
from tests.loopback.model import Answer
from tests.loopback.process import PERSONA, Process
from tests.loopback.stage import ANN, OPERATOR, Stage, prompt
from tests.loopback.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="session")

MANAGER = User("Mona")


def new_server(stage: Stage) -> Channel:
    """A channel with no file, in a server that MANAGER, OPERATOR and the application's owner manage."""
    discord, guild = stage.discord, stage.discord.add_guild()
    discord.add_role(guild, "Staff", [MANAGER, OPERATOR, discord.owner], manage_guild=True)
    return discord.add_channel(guild)


async def use(stage: Stage, channel: Channel, user: User, name: str, **options: str) -> dict[str, Any] | None:
    """Use a command, check that only its user saw the answer, and return the channel's file."""
    answer = await stage.discord.command(channel, user, f"/familiar {name}", **options)
    assert answer.ephemeral
    file = stage.familiar.channel_file(channel)
    return tomllib.loads(file.read_text()) if file.exists() else None


async def test_the_commands_are_offered_to_server_managers(stage: Stage) -> None:
    [command] = [each for each in stage.discord.commands[None] if each["name"] == "familiar"]

    assert {"summon", "dismiss", "mode", "backdrop"} <= {option["name"] for option in command["options"]}
    assert int(command["default_member_permissions"]) == Permissions.manage_guild.flag


async def test_summon_dismiss_and_summon_again(stage: Stage) -> None:
    channel, owner = new_server(stage), stage.discord.owner

    await use(stage, channel, owner, "summon")
    assert await stage.ask(channel) == "Hello."

    assert await use(stage, channel, owner, "dismiss") == {"dismissed": True}
    assert await stage.ignores(channel)

    await use(stage, channel, owner, "summon")
    assert await stage.ask(channel) == "Hello."


async def test_nothing_is_posted_after_a_dismissal_in_the_middle_of_a_turn(stage: Stage) -> None:
    channel = stage.familiar.summon(new_server(stage))
    stage.will_say(Answer("Too late.", first_token_s=1.0))
    stage.discord.say(channel, ANN, "Aria, hello?")
    await until(lambda: stage.replies)

    await use(stage, channel, MANAGER, "dismiss")
    await until(lambda: stage.replies[0].ended)
    await stage.settle()

    assert channel.posted == []


async def test_a_server_is_closed_to_its_managers_until_an_operator_summons(stage: Stage) -> None:
    first = new_server(stage)
    second = stage.discord.add_channel(first.guild)

    for stranger in (MANAGER, first.guild.owner):
        for name in ("dismiss", "summon"):
            assert await use(stage, first, stranger, name) is None
    assert await stage.ignores(first)

    assert await use(stage, first, OPERATOR, "summon") is not None
    assert await use(stage, second, MANAGER, "summon") is not None
    assert await stage.ask(second) == "Hello."


async def test_a_member_without_manage_server_changes_nothing(stage: Stage) -> None:
    channel = stage.channel()

    assert await use(stage, stage.discord.add_channel(channel.guild), ANN, "summon") is None
    assert await use(stage, channel, ANN, "dismiss") == {}
    assert await use(stage, channel, ANN, "mode", mode="full_rp") == {}
    assert await use(stage, channel, ANN, "backdrop", text="Mine now.") == {}


async def test_mode_and_backdrop_do_not_summon(stage: Stage) -> None:
    channel = new_server(stage)

    assert await use(stage, channel, OPERATOR, "mode", mode="full_rp") is None
    assert await use(stage, channel, OPERATOR, "backdrop", text="A crypt.") is None


async def test_mode_and_backdrop_apply_at_once_and_keep_the_files_comments(stage: Stage) -> None:
    channel, backdrop = new_server(stage), 'A "flooded" crypt \\ 墓'
    file, written = stage.familiar.channel_file(channel), "# Game night\ndeadline_s = 1.5  # slow disk\n"
    stage.familiar.write(file, written)
    stage.will_say("One.\n\nTwo.")

    await use(stage, channel, MANAGER, "mode", mode="full_rp")
    await use(stage, channel, MANAGER, "backdrop", text=backdrop)
    assert await stage.ask(channel) == "One.\n\nTwo."
    assert backdrop in prompt(stage.replies[0])

    await use(stage, channel, MANAGER, "backdrop")
    await stage.ask(channel)
    assert backdrop not in prompt(stage.replies[1])
    assert file.read_text().startswith(written)


async def test_one_thread_can_be_dismissed(stage: Stage) -> None:
    parent = stage.familiar.summon(new_server(stage))
    thread = stage.discord.add_thread(parent)

    assert await use(stage, thread, MANAGER, "dismiss") == {"dismissed": True}

    assert await stage.ignores(thread)
    assert await stage.ask(parent) == "Hello."


async def test_edited_persona_and_settings_apply_without_a_restart(stage: Stage) -> None:
    channel = stage.channel()
    await stage.ask(channel)

    stage.familiar.write("memory/self/persona.md", f"{PERSONA} You have moulted.")
    stage.configure(aliases=["corvid"])

    assert await stage.ask(channel, "hello, corvid") == "Hello."
    assert ["moulted" in prompt(call) for call in stage.replies] == [False, True]


async def test_a_broken_edit_keeps_the_last_good_settings_and_is_named(
    stage: Stage, process: Process
) -> None:
    channel = stage.channel(backdrop="A flooded crypt.")
    await stage.ask(channel)

    stage.configure(aliases=[], chatiness="high")
    stage.familiar.summon(channel, mode="opera")

    assert await stage.ask(channel, "hello, birdie") == "Hello."
    assert "A flooded crypt." in prompt(stage.replies[1])
    for name in ("character.toml", "chatiness", f"{channel.id}.toml", "mode"):
        await process.logged(name)
    stage.familiar.summon(channel)
