"""The calls that the familiar is in, and the engines that they share."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.util import find_spec
from typing import TYPE_CHECKING

from reactivex import Observable

from flows.config.environment import secret
from flows.config.models import ChannelFile, VoiceSettings
from flows.life import Life
from flows.media import Medium, Voice
from flows.stages import Services
from flows.voice.metering import Metering
from operators.cost.meter import Meter
from operators.errors import FamiliarError
from operators.events import Event
from operators.messages import Author, Channel, Hush, Input
from operators.voice.floor import Floor
from operators.voice.speech import Play, Synthesiser
from sinks.playback import Playback

if TYPE_CHECKING:
    from sources.voice.hearing.ear import Ear, Hearing

_EXTRA = ("av", "davey", "faster_whisper", "nacl", "piper")


def require_extra() -> None:
    if not all(map(find_spec, _EXTRA)):
        raise FamiliarError(
            "Voice needs the `voice` extra. In the project's folder, run `uv sync --extra voice`"
            ' or `pip install ".[voice]"`, then restart.'
        )


@dataclass(frozen=True, slots=True)
class Engines:
    settings: VoiceSettings
    hearing: "Hearing"
    synthesiser: Synthesiser


@dataclass(frozen=True, slots=True)
class Room:
    """One call's conversation."""

    ear: "Ear"
    floor: Floor
    playback: Playback
    synthesiser: Synthesiser
    may_hear: Callable[[Author], bool]
    closing: AsyncExitStack

    def hear(self, speaker: Author, pcm: bytes) -> None:
        if self.may_hear(speaker):
            self.ear.hear(speaker, pcm)

    async def close(self) -> None:
        await self.closing.aclose()


class Rooms:
    def __init__(
        self,
        life: Life,
        services: Services,
        enter: Callable[[Input], None],
        meter: Meter,
        events: Observable[Event],
    ) -> None:
        self._meter, self._events = meter, events
        self._life, self._services, self._enter = life, services, enter
        self._rooms: dict[str, Room] = {}
        self._engines: Engines | None = None
        self._loading = asyncio.Lock()
        self._unloading = AsyncExitStack()
        life.closing.push_async_callback(self._close)

    async def prepare(self) -> Engines:
        """Load and warm the engines. Changed settings apply if no call is using them."""
        require_extra()
        async with self._loading:
            settings = self._services.config.settings.voice
            if self._engines is None or (self._engines.settings != settings and not self._rooms):
                self._engines = None
                await self._unloading.aclose()
                self._engines = await self._load(settings)
            return self._engines

    async def open(self, channel: Channel, play: Play, is_alone: Callable[[], bool]) -> Room:
        engines, config, memory = await self.prepare(), self._services.config, self._services.memory
        playback = Playback(play, memory.history)
        floor = Floor(channel, lambda: config.settings.voice, playback, is_alone, lambda: datetime.now(UTC))
        metering = Metering(self._meter, engines.settings, channel, self._services.report)
        ear = engines.hearing.ear(config.names(channel), metering.dictation, metering.report_hearing)
        closing = AsyncExitStack()
        room = self._rooms[channel.id] = Room(
            ear,
            floor,
            playback,
            metering.synthesiser(engines.synthesiser),
            lambda who: not memory.people.has_opted_out(who.id),
            closing,
        )
        config.overrides[channel.id] = in_a_call(config.settings.voice)
        closing.push_async_callback(ear.aclose)
        closing.callback(config.overrides.pop, channel.id, None)
        closing.callback(self._rooms.pop, channel.id, None)
        closing.callback(self._enter, Hush(channel))
        for effects in (
            floor.inputs.do_action(self._enter),
            self._events.do_action(metering.notice),
            ear.events.do_action(floor.hear),
            playback.changes.do_action(lambda _: floor.review()),
        ):
            closing.callback(
                effects.subscribe(on_error=self._life.stop, scheduler=self._life.scheduler).dispose
            )
        return room

    def is_open(self, channel_id: str) -> bool:
        return channel_id in self._rooms

    def medium(self, channel: Channel, text: Medium) -> Medium:
        """Voice while the familiar is in the channel's call, and otherwise the channel's text."""
        room = self._rooms.get(channel.id)
        return Voice(text.outbox, room.floor, room.synthesiser, room.playback) if room else text

    async def _load(self, settings: VoiceSettings) -> Engines:
        from sources.voice.hearing.ear import Hearing
        from sources.voice.speaking.load import load_synthesiser

        hearing = await Hearing.load(settings, secret, self._life.scheduler, self._services.report)
        self._unloading.push_async_callback(hearing.aclose)
        synthesiser = await self._unloading.enter_async_context(
            load_synthesiser(settings, settings.language, secret)
        )
        return Engines(settings, hearing, synthesiser)

    async def _close(self) -> None:
        for room in list(self._rooms.values()):
            await room.close()
        await self._unloading.aclose()


def in_a_call(settings: VoiceSettings) -> ChannelFile:
    """The layer that a call puts on its channel. No reply is protected there: it never talks over a person."""
    unbounded = {"max_restarts": sys.maxsize, "max_bystander_restarts": sys.maxsize}
    layer = {"mode": "imitate_voice", "text_lull_timeout": settings.lull_s, "limits": unbounded}
    return ChannelFile.model_validate(layer)
