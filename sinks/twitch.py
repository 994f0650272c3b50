"""Posting in Twitch chat, at a pace that its limits allow."""

import asyncio

from operators.messages import Channel, Message
from operators.twitch.events import ChatLine

# An even pace stays under 20, or 100, messages in 30 s, and never makes a thank-you wait for a window to pass.
SPACING_S, PRIVILEGED_SPACING_S = 1.6, 0.35


class TwitchPlatform:
    def __init__(self, chat: ChatLine) -> None:
        self._chat = chat
        self._now = asyncio.get_running_loop().time
        self._sent_at = -SPACING_S
        self._one_at_a_time = asyncio.Lock()

    def wait_s(self) -> float:
        """Until the next message may go. A turn waits this out itself, where it can still be cancelled."""
        return max(
            0.0,
            self._sent_at + (PRIVILEGED_SPACING_S if self._chat.is_privileged else SPACING_S) - self._now(),
        )

    async def send(self, channel: Channel, text: str, *, nonce: str, reply_to: str | None) -> str:
        async with self._one_at_a_time:
            await asyncio.sleep(self.wait_s())
            try:
                return f"twitch:{await self._chat.say(text, reply_to and reply_to.removeprefix('twitch:'))}"
            finally:
                self._sent_at = self._now()

    async def show_typing(self, channel: Channel) -> None:
        """Twitch has no indicator."""

    async def react(self, message: Message, emoji: str) -> None:
        """Nor reactions."""
