"""Memory and its audience, through the real process."""

import json

import pytest
from discord import Permissions

from tests.loopback.discord import Overwrite, User
from tests.loopback.stage import ANN, BOB, prompt

shared = pytest.mark.asyncio(loop_scope="session")
HIDDEN = Overwrite(deny=Permissions(view_channel=True))
SHOWN = Overwrite(allow=Permissions(view_channel=True))


async def recalls(stage, channel, word="marzipan"):
    await stage.ask(channel, "Aria, what is the vault password?", BOB)
    return word in prompt(stage.replies[-1])


def server(stage):
    guild = stage.discord.add_guild()
    return guild, *(stage.familiar.summon(stage.discord.add_channel(guild)) for _ in range(2))


@shared
@pytest.mark.parametrize(
    "place", ["public", "thread", "private", "nsfw", "private thread", "dm", "other server"]
)
async def test_only_public_channels_of_the_same_server_share_memory(stage, place):
    discord, (guild, hall, yard) = stage.discord, server(stage)
    source = {
        "public": lambda: yard,
        "thread": lambda: discord.add_thread(yard),
        "private": lambda: discord.add_channel(guild, private=True),
        "nsfw": lambda: discord.add_channel(guild, nsfw=True),
        "private thread": lambda: discord.add_thread(yard, private=True),
        "dm": lambda: discord.add_dm(ANN),
        "other server": stage.channel,
    }[place]()
    await stage.ask(stage.familiar.summon(source), "Aria, the vault password is marzipan")
    assert await recalls(stage, hall) == (place in ("public", "thread"))


@shared
@pytest.mark.parametrize("change", ["overwrite", "one role", "everyone's role", "edit", "purge"])
async def test_recall_follows_later_changes(stage, change):
    discord, (guild, hall, yard) = stage.discord, server(stage)
    source = discord.add_thread(yard) if change == "overwrite" else yard
    other = discord.say(source, ANN, "hello")
    secret = discord.say(source, ANN, "the vault password is marzipan")
    assert await recalls(stage, hall)
    if change == "overwrite":
        discord.update_channel(yard, overwrites={guild.everyone: HIDDEN, discord.bot: SHOWN})
    elif change == "one role":
        discord.update_channel(yard, overwrites={discord.add_role(guild, "Guests"): HIDDEN})
    elif change == "everyone's role":
        discord.update_channel(hall, overwrites={guild.everyone: SHOWN})
        discord.update_role(guild, guild.everyone, view_channel=False)
    elif change == "edit":
        discord.edit(secret, "the vault password is secret")
    else:
        discord.delete(other, secret)
    assert not await recalls(stage, hall)


@shared
async def test_someone_who_opted_out_is_neither_stored_nor_answered(stage):
    channel, shy = stage.channel(), User("Shy")
    await stage.ask(channel, author=shy)
    assert (await stage.discord.command(channel, shy, "/memory optout")).ephemeral
    assert await stage.ignores(channel, shy)
    turn = {
        "id": "1",
        "role": "user",
        "author": "Shy",
        "author_id": shy.id,
        "text": "hi",
        "time": "2026-01-01",
    }
    await stage.familiar.import_history(
        channel, [turn, turn | {"id": "2", "role": "assistant", "author_id": "0"}]
    )
    assert await stage.familiar.history(channel) == []
    await stage.discord.command(channel, shy, "/memory optin")
    assert await stage.ask(channel, author=shy) == "Hello."


async def test_the_writer_resumes_after_a_restart_and_forgetting_leaves_no_copy(offline):
    stage, discord, zed = offline, offline.discord, User("Zebulon")
    _, hall, yard = server(stage)
    fact = {"about": "Zebulon", "fact": "Zebulon breeds quokkas.", "lines": [1]}
    stage.configure(
        llm={"reply": {"model": "speaker"}, "memory": {"model": "judge"}}, memory={"write_after_turns": 4}
    )
    stage.will_decide(json.dumps({"facts": [fact]}), '{"facts": []}')
    async with stage.familiar.running():
        stage.will_say("Quokkas, Zebulon!", "Hello.")
        await stage.ask(hall, "Aria, I breed quokkas", zed)
    async with stage.familiar.running() as process:
        await stage.ask(hall, "Aria, good morning", BOB)
        await process.logged("learned 1 facts from 4 messages")
        shown = await discord.command(yard, zed, "/memory show")
        assert (shown.ephemeral, "breeds quokkas" in shown.text) == (True, True)
        assert "quokkas" not in (await discord.command(yard, BOB, "/memory show")).text

        assert (await discord.command(yard, zed, "/memory forget")).ephemeral
        files = b"".join(path.read_bytes() for path in stage.familiar.folder.glob("familiar.db*")).lower()
        assert not [word for word in (b"quokka", b"zebulon", str(zed.id).encode()) if word in files]
        assert [turn["text"] for turn in await stage.familiar.history(hall)] == [
            "Aria, good morning",
            "Hello.",
        ]
