"""Posting on Discord."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

import aiohttp
import discord

from operators.bridge import LoopScheduler
from operators.errors import DeliveryError, UnconfirmedError
from operators.messages import Channel, Message
from sinks.throttle import Throttle

T = TypeVar("T")

RESEND_AFTER_S = (0.5, 2.0)  # for the faults that discord.py does not retry; the nonce makes it safe
TYPING_GRACE_S = 0.25


class DiscordPlatform:
    def __init__(self, client: discord.Client, scheduler: LoopScheduler) -> None:
        """Make it before the client signs in."""
        self._client = client
        self._throttle = Throttle()
        client.http.http_trace = self._throttle.trace
        self._scheduler = scheduler
        self._typing: dict[str, asyncio.Future[None]] = {}  # the call in flight, by channel

    async def send(self, channel: Channel, text: str, *, nonce: str, reply_to: str | None) -> str:
        if typing := self._typing.get(channel.id):  # landing after the message, it would show "typing…" anew
            await asyncio.wait([typing], timeout=TYPING_GRACE_S)
        return await self._uncancelled(self._post(self._target(channel), text, nonce, reply_to))

    async def edit_post(self, channel: Channel, message_id: str, text: str) -> None:
        posted = self._target(channel).get_partial_message(int(message_id))
        await self._uncancelled(_persist(lambda: posted.edit(content=text)))

    async def delete_post(self, channel: Channel, message_id: str) -> None:
        async def delete() -> None:
            with suppress(discord.NotFound):
                await self._target(channel).get_partial_message(int(message_id)).delete()

        if message_id.isdigit():  # else it is the nonce of a send that was never confirmed
            await self._uncancelled(_persist(delete))

    async def show_typing(self, channel: Channel) -> None:
        """Skipped while Discord's limit is needed for messages."""
        if channel.id not in self._typing and self._throttle.has_spare(len(self._typing)):
            call = self._typing[channel.id] = self._uncancelled(self._target(channel).typing())
            try:
                await call
            finally:
                del self._typing[channel.id]

    async def react(self, message: Message, emoji: str) -> None:
        if not message.id.isdigit():  # it was spoken
            return
        marked = self._target(message.channel).get_partial_message(int(message.id))
        await self._uncancelled(marked.add_reaction(emoji))

    async def _post(
        self, target: discord.PartialMessageable, text: str, nonce: str, reply_to: str | None
    ) -> str:
        options: dict[str, Any] = {"nonce": nonce}
        if reply_to and reply_to.isdigit() and self._may_reply(target.id):
            answered = target.get_partial_message(int(reply_to))
            options["reference"] = answered.to_reference(fail_if_not_exists=False)
        return str((await _persist(lambda: target.send(text, **options))).id)

    def _may_reply(self, channel_id: int) -> bool:
        channel = self._client.get_channel(channel_id)
        if isinstance(channel, discord.abc.GuildChannel | discord.Thread):
            return channel.permissions_for(channel.guild.me).read_message_history
        return True

    def _target(self, channel: Channel) -> discord.PartialMessageable:
        return self._client.get_partial_messageable(int(channel.id))

    def _uncancelled(self, call: Awaitable[T]) -> asyncio.Future[T]:
        """Cancelling a call that is waiting out a global rate limit would hang every later one in discord.py."""
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        async def run() -> None:
            try:
                value = await call
            except Exception as error:
                if not result.done():
                    result.set_exception(error)
            else:
                if not result.done():
                    result.set_result(value)

        self._scheduler.spawn(run())
        return result


async def _persist(call: Callable[[], Awaitable[T]]) -> T:
    """Make a call that is safe to repeat. DeliveryError means that it had no effect."""
    waits, in_doubt = iter(RESEND_AFTER_S), False
    while True:
        try:
            return await call()
        except (discord.DiscordServerError, aiohttp.ClientError, OSError) as error:
            in_doubt |= not isinstance(error, aiohttp.ClientConnectorError)
            if (wait_s := next(waits, None)) is None:
                failure = UnconfirmedError if in_doubt else DeliveryError
                raise failure(f"Discord is not taking messages: {error}") from error
            await asyncio.sleep(wait_s)
        except (discord.HTTPException, discord.RateLimited) as error:
            failure = UnconfirmedError if in_doubt else DeliveryError
            raise failure(f"Discord refused the message: {error}") from error
