"""Steering a scene, through the real process."""

import pytest

from tests.loopback.discord import User
from tests.loopback.model import Answer
from tests.loopback.stage import ANN, BOB, OPERATOR, prompt, staged
from tests.loopback.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="session")
STALLED = Answer("Marzipan first.\n\nThen a great deal more than that, at length.", stall_after=10)


def shown(channel):
    return [message.text for message in channel.messages]


def managed(stage):
    channel = stage.channel()
    stage.discord.add_role(channel.guild, "Keepers", [OPERATOR], manage_guild=True, manage_messages=True)
    return channel


async def test_undo_is_for_those_answered_and_removes_every_chunk(stage):
    channel = stage.channel()
    assert "no reply" in (await stage.discord.command(channel, ANN, "/undo")).text
    stage.will_say("Marzipan.\n\nNougat.", "Hello.")
    await stage.ask(channel)
    await channel.post(2)
    assert "Manage Messages" in (await stage.discord.command(channel, BOB, "/undo")).text
    assert (await stage.discord.command(channel, ANN, "/undo")).ephemeral
    assert shown(channel) == ["Aria, hello?"]
    await stage.ask(channel, "Aria, which sweets?")
    assert "Marzipan" not in prompt(stage.replies[-1])


async def test_a_moderator_undoes_a_reply_that_is_under_way(stage):
    channel = managed(stage)
    stage.will_say(STALLED)
    await stage.ask(channel)
    await stage.discord.command(channel, OPERATOR, "/undo")
    await until(lambda: stage.replies[0].closed_early)
    assert shown(channel) == ["Aria, hello?"]


async def test_a_reroll_follows_what_was_said_since(stage):
    channel = stage.channel()
    stage.will_say("Marzipan.", "Nougat.")
    await stage.ask(channel)
    stage.discord.say(channel, BOB, "nice weather")
    await stage.settle()
    await stage.discord.command(channel, ANN, "/reroll")
    await channel.post(2)
    assert "Marzipan" not in prompt(stage.replies[-1])
    stored = [turn["text"] for turn in await stage.familiar.history(channel)]
    assert stored == shown(channel) == ["Aria, hello?", "nice weather", "Nougat."]


async def test_a_reroll_brings_back_no_words_that_were_changed(stage):
    channel, discord = stage.channel(), stage.discord
    stage.will_say(STALLED, "Nougat.")
    asked = discord.say(channel, ANN, "Aria, my address is 4 Elm Row")
    await channel.post()
    await stage.settle()
    discord.edit(asked, "Aria, never mind")
    await stage.settle()
    await discord.command(channel, ANN, "/reroll")
    await channel.post(2)
    assert "never mind" in prompt(stage.replies[-1])
    assert "Elm Row" not in prompt(stage.replies[-1])


async def test_pause_stops_the_turn_and_resume_answers_again(stage):
    channel = managed(stage)
    stage.will_say(STALLED, "Back.")
    await stage.ask(channel)
    await stage.discord.command(channel, OPERATOR, "/familiar pause")
    await until(lambda: stage.replies[0].closed_early)
    assert await stage.ignores(channel, text="Aria, the bridge is out")
    assert "paused" in (await stage.discord.command(channel, ANN, "/reroll")).text
    await stage.discord.command(channel, OPERATOR, "/familiar resume")
    assert await stage.ask(channel) == "Back."
    assert "the bridge is out" in prompt(stage.replies[-1])


async def test_a_new_scene_starts_afresh_but_can_recall_the_old(stage):
    channel = managed(stage)
    await stage.ask(channel, "Aria, the vault password is marzipan")
    assert "Manage Server" in (await stage.discord.command(channel, ANN, "/familiar new-scene")).text
    await stage.discord.command(channel, OPERATOR, "/familiar new-scene")
    assert "no reply" in (await stage.discord.command(channel, ANN, "/undo")).text
    await stage.ask(channel, "Aria, what is the vault password?")
    assert [message["role"] for message in stage.replies[-1].messages] == ["system", "user"]
    assert "marzipan" in prompt(stage.replies[-1])


async def test_a_new_scene_outlasts_a_restart(tmp_path):
    async with staged(tmp_path) as stage:
        channel = managed(stage)
        async with stage.familiar.running():
            await stage.ask(channel)
            await stage.discord.command(channel, OPERATOR, "/familiar new-scene")
        async with stage.familiar.running():
            assert "no reply" in (await stage.discord.command(channel, ANN, "/undo")).text
            await stage.ask(channel, "Aria, where are we?")
        assert [message["role"] for message in stage.replies[-1].messages] == ["system", "user"]


@pytest.mark.parametrize("key", ["blocked_users", "blocked_roles", "allowed_users", "blocked_channels"])
async def test_someone_who_is_not_heard_cannot_undo_reroll_or_call(stage, key):
    channel, discord, cy = stage.channel(), stage.discord, User("Cy")
    muted = discord.add_role(channel.guild, "Muted", [cy])
    call = discord.enter_call(channel.guild, cy)
    await stage.ask(channel, author=cy)
    ids = {
        "blocked_users": [cy.id],
        "blocked_roles": [muted.id],
        "allowed_users": [BOB.id],
        "blocked_channels": [channel.id, call.id],
    }
    stage.configure(access={key: ids[key]})
    for line in ("/undo", "/reroll", "/voice join"):
        assert "not to listen" in (await discord.command(channel, cy, line)).text
    assert shown(channel) == ["Aria, hello?", "Hello."]


async def test_live_edits_grow_one_message_and_never_ping(stage):
    channel = stage.channel(mode="full_rp", live_edits=True)
    text = "The road winds down between the hills, and on to the sea, where @everyone waits for the boat."
    stage.will_say(Answer(text, tokens_per_s=40))
    assert text.startswith(await stage.ask(channel))
    await until(lambda: channel.posts[0].text == text)
    assert not channel.posts[0].may_ping
    assert [turn["text"] for turn in await stage.familiar.history(channel)] == shown(channel)
