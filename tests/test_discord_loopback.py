"""The stand-in, checked against a bare discord.py client, so other tests can rely on it."""

import asyncio
from collections.abc import AsyncIterator

import discord
import pytest

from tests.loopback.discord import DiscordServer, Overwrite, User
from tests.loopback.launch import aim_discord_at
from tests.loopback.waiting import until

ANN = User("Ann")


class HastyClient(discord.Client):
    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        """Skip the five seconds that discord.py waits before identifying again."""


@pytest.fixture
async def server() -> AsyncIterator[DiscordServer]:
    async with DiscordServer() as server:
        aim_discord_at(server.url)
        yield server


@pytest.fixture
async def client(server: DiscordServer) -> AsyncIterator[discord.Client]:
    async with HastyClient(intents=discord.Intents.default(), guild_ready_timeout=0.01) as client:
        await client.login(server.token)
        connection = asyncio.create_task(client.connect())
        await until(lambda: client.guilds and not client.guilds[0].unavailable)
        yield client
    await connection


async def test_a_bad_token_and_a_forbidden_intent_are_refused(server: DiscordServer) -> None:
    server.content_intent = False
    for token, error in [("wrong", discord.LoginFailure), (server.token, discord.PrivilegedIntentsRequired)]:
        async with discord.Client(intents=discord.Intents.all()) as client:
            with pytest.raises(error):
                await client.start(token)


async def test_both_sides_agree_on_permissions(server: DiscordServer, client: discord.Client) -> None:
    channel = server.add_channel(private=True, nsfw=True)
    role = server.add_role(server.guild, "Muted", [server.bot])
    mute = Overwrite(deny=discord.Permissions(send_messages=True))
    server.update_channel(channel, overwrites=channel.overwrites | {role: mute})
    server.update_role(server.guild, role, attach_files=True)
    thread = server.add_thread(channel, private=True)

    seen = (await until(lambda: client.get_channel(thread.id))).parent

    assert seen.is_nsfw()
    assert not seen.permissions_for(seen.guild.default_role).view_channel
    assert seen.permissions_for(seen.guild.me).view_channel
    assert seen.guild.me.guild_permissions.attach_files
    assert not seen.permissions_for(seen.guild.me).send_messages
    with pytest.raises(discord.Forbidden):
        await seen.send("hi")


async def test_sends_are_capped_deduplicated_and_echoed(
    server: DiscordServer, client: discord.Client
) -> None:
    channel = server.add_dm(ANN)
    seen = client.get_partial_messageable(channel.id)

    first, second = [await seen.send("é" * 2000, nonce="once") for _ in range(2)]
    with pytest.raises(discord.HTTPException, match="50035"):
        await seen.send("é" * 2001)

    assert first.id == second.id == (await until(lambda: client.cached_messages))[0].id
    assert [post.may_ping for post in channel.posts] == [True]


@pytest.mark.parametrize("resumable", [True, False])
async def test_only_a_resume_replays_the_gap(
    server: DiscordServer, client: discord.Client, resumable: bool
) -> None:
    channel = server.add_channel()

    server.gateway.disconnect(resumable=resumable)
    missed = server.say(channel, ANN, "in the gap")
    await until(lambda: server.gateway.session)
    later = server.say(channel, ANN, "later")
    await until(lambda: discord.utils.get(client.cached_messages, id=later.id))

    assert (missed.id in [message.id for message in client.cached_messages]) == resumable


async def test_a_deferred_command_is_filled_in_by_its_follow_up(
    server: DiscordServer, client: discord.Client
) -> None:
    tree = discord.app_commands.CommandTree(client)

    @tree.command()
    async def roll(interaction: discord.Interaction, sides: int) -> None:
        await interaction.response.defer(ephemeral=True)
        await interaction.followup.send(f"{interaction.user.name} rolls d{sides}")

    await tree.sync()
    answer = await server.command(server.add_channel(), ANN, "/roll", sides=20)

    assert (answer.text, answer.ephemeral) == ("Ann rolls d20", True)
