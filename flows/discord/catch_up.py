"""Read what was said while the familiar was away."""

import logging
from contextlib import suppress
from datetime import datetime, timedelta

import aiohttp
import discord

from flows.config.config import Config
from operators.errors import StoreError
from operators.turn.address import is_named
from sinks.store.bookmarks import Bookmarks
from sources.discord.client import Gateway
from sources.discord.messages import channel_from, message_from

MAX_CHANNELS = 50
MAX_MESSAGES = 50
FRESH = timedelta(minutes=2)

log = logging.getLogger("familiar")


async def catch_up(gateway: Gateway, config: Config, bookmarks: Bookmarks, back_at: datetime) -> None:
    """Call as a new session begins, before its messages move the bookmarks."""
    try:
        marks = await bookmarks.latest(MAX_CHANNELS)
    except StoreError as error:
        log.warning("Cannot catch up: %s", error)
        return
    await gateway.wait_for("ready")
    for channel_id, last_seen in marks.items():
        channel = gateway.get_channel(int(channel_id))
        if not isinstance(channel, discord.TextChannel | discord.Thread | discord.VoiceChannel):
            continue
        if channel.last_message_id == last_seen or not config.is_summoned(channel_from(channel)):
            continue
        # Webhooks are left out: a proxy's original is gone, and its author may have opted out.
        newest = channel.history(
            limit=MAX_MESSAGES, before=back_at, after=discord.Object(last_seen), oldest_first=False
        )
        try:
            missed = [message async for message in newest if message.webhook_id is None]
            access = config.in_force(channel_from(channel)).access
            if access.allowed_roles or access.blocked_roles:
                missed = await _with_roles(missed, channel.guild)
        except (discord.DiscordException, aiohttp.ClientError, OSError) as error:
            log.warning("Cannot catch up on channel %s: %s", channel_id, error)
            continue
        for message in reversed(missed):
            heard = message_from(message, channel.guild.me.id)
            addressed = heard.addressed or is_named(heard.text, config.names(heard.channel))
            await gateway.hear(message, answerable=addressed and back_at - heard.time < FRESH)


async def _with_roles(messages: list[discord.Message], guild: discord.Guild) -> list[discord.Message]:
    """History, unlike the gateway, does not give authors' roles. Those who have left the server are dropped."""
    members: dict[int, discord.Member] = {}
    for user_id in {each.author.id for each in messages if not isinstance(each.author, discord.Member)}:
        with suppress(discord.NotFound):
            members[user_id] = await guild.fetch_member(user_id)
    for message in messages:
        message.author = members.get(message.author.id, message.author)
    return [message for message in messages if isinstance(message.author, discord.Member)]
