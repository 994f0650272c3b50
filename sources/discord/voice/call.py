"""The bot's stay in one voice channel, over as many links as that takes."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from typing import Self

import discord

from operators.bridge import LoopScheduler
from operators.errors import FamiliarError
from operators.messages import Author
from operators.voice.speech import FRAME_S
from sources.discord.voice.libraries import check_davey, load_opus
from sources.discord.voice.link import Link
from sources.discord.voice.playback import Playback
from sources.discord.voice.watchdog import Ending, Patience, Watchdog

KEEPALIVE_S = 5.0
_SUSPICIOUS_S = 30.0  # without a word heard

log = logging.getLogger("familiar")


class Call:
    """Entering joins the channel, or raises FamiliarError. Nobody is heard until `listen`."""

    def __init__(
        self,
        client: discord.Client,
        channel_id: int,
        scheduler: LoopScheduler,
        patience: Patience | None = None,
    ) -> None:
        check_davey()
        load_opus()
        self.counts: Counter[str] = Counter()
        self._client = client
        self._channel_id = channel_id
        self._scheduler = scheduler
        self._patience = patience or Patience()
        self._clock = asyncio.get_running_loop().time
        self._link: Link | None = None
        self._hear: Callable[[Author, bytes], None] | None = None
        self._playback = Playback(lambda: self._link)
        self.play = self._playback.play

    async def __aenter__(self) -> Self:
        if ending := await self._connect():
            raise FamiliarError(f"Cannot join the call: {ending.reason}.")
        self._playing = self._scheduler.spawn(self._playback.run())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._playing.cancel()
        log.info("The call in channel %s is over. %s", self._channel_id, self.status())
        await self._hang_up()

    def is_alone(self) -> bool:
        """Whether exactly one person is there."""
        return self._count_people() == 1

    def status(self) -> str:
        if not (link := self._link) or not link.is_connected():
            state = "Not connected"
        elif not link.is_end_to_end:
            state = "Connected, without end-to-end encryption"
        else:
            state = "End-to-end encrypted" if link.can_send else "Waiting for the encrypted group"
        counts = ", ".join(f"{reason} {count}" for reason, count in (+self.counts).most_common())
        return f"{state}. Packets: {counts or 'none'}."

    async def listen(self, hear: Callable[[Author, bytes], None], is_welcome: Callable[[], bool]) -> Ending:
        """Pass on each person's audio as it arrives, rejoining after faults, until the call is over."""
        self._hear = hear
        delays_s = iter(self._patience.rejoin_delays_s)
        try:
            while True:
                began = self._clock()
                ending: Ending | None = await self._tend(is_welcome)
                if self._clock() - began > self._patience.steady_s:
                    delays_s = iter(self._patience.rejoin_delays_s)
                while ending:
                    if not ending.rejoin or (delay_s := next(delays_s, None)) is None:
                        return ending
                    log.warning(
                        "Rejoining channel %s: %s. %s", self._channel_id, ending.reason, self.status()
                    )
                    self.counts["rejoins"] += 1
                    await self._hang_up()
                    await asyncio.sleep(delay_s)
                    ending = await self._connect()
        finally:
            self._hear = None

    async def _tend(self, is_welcome: Callable[[], bool]) -> Ending:
        """Look after the present link for as long as it lasts."""
        link = self._link
        assert link, "Enter a call before listening to it."
        watchdog = Watchdog(link, self._channel_id, self._patience)
        now = keepalive_at = peopled_at = self._clock()
        suspicious_at: float | None = now + _SUSPICIOUS_S
        while not (ending := watchdog.check(now)):
            link.receiver.flush(now)
            if now >= keepalive_at:
                link.keep_alive()
                keepalive_at = now + KEEPALIVE_S
            if suspicious_at and now >= suspicious_at and not self.counts["speech"]:
                log.warning("Nobody has been heard in channel %s yet. %s", self._channel_id, self.status())
                suspicious_at = None
            if self._count_people():
                peopled_at = now
            elif now - peopled_at > self._patience.empty_s:
                return Ending("everyone has left")
            if not is_welcome():
                return Ending("it was dismissed")
            await asyncio.sleep(FRAME_S)
            now = self._clock()
        return ending

    async def _connect(self) -> Ending | None:
        """Make a link, or say why that failed."""
        if not (channel := self._channel):
            return Ending("the channel is out of sight", rejoin=True)
        try:
            await channel.connect(cls=self._make_link, timeout=self._patience.connect_s, reconnect=False)
        except BaseException as error:
            await self._hang_up()
            if isinstance(error, TimeoutError):
                return Ending("the voice server did not answer, as when UDP is blocked", rejoin=True)
            if isinstance(error, Exception):
                return Ending.of(error)
            raise
        return None

    def _make_link(self, client: discord.Client, channel: discord.abc.Connectable) -> Link:
        self._link = Link(client, channel, self._on_audio, self.counts)
        return self._link

    async def _hang_up(self) -> None:
        link, self._link = self._link, None
        if link:
            await link.hang_up()

    def _on_audio(self, user_id: int, pcm: bytes) -> None:
        member = channel.guild.get_member(user_id) if (channel := self._channel) else None
        if member is None or member.bot:
            self.counts["from_bots" if member else "unknown_member"] += 1
        elif self._hear:
            self._hear(Author(str(member.id), member.display_name), pcm)

    def _count_people(self) -> int:
        return sum(not member.bot for member in channel.members) if (channel := self._channel) else 0

    @property
    def _channel(self) -> discord.VoiceChannel | None:
        """Looked up each time, since a new gateway session replaces every cached object."""
        channel = self._client.get_channel(self._channel_id)
        return channel if isinstance(channel, discord.VoiceChannel) else None
