"""Join a Twitch client to the graph."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

import reactivex as rx
from reactivex import Observable

from flows.life import Life
from flows.media import Medium, Voice
from flows.stages import Services
from flows.twitch.media import OnAir, StreamChat
from operators.bridge import from_call
from operators.events import Event, Forgotten, Trouble
from operators.messages import Channel, Input
from operators.twitch.events import TWITCH, ChatLine, StreamEvent
from operators.twitch.picker import Picker
from operators.twitch.safety import chat_line
from sinks.outbox import TextOutbox
from sinks.twitch import TwitchPlatform

PICK_EVERY_S = 0.1


class CoHost:
    def __init__(
        self,
        services: Services,
        chat: ChatLine,
        outbox: TextOutbox,
        is_in_call: Callable[[str], bool],
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._services = services
        config = self._config = services.config

        def channel() -> Channel:
            return Channel(config.on_air) if config.on_air and is_in_call(config.on_air) else TWITCH

        self._picker = Picker(lambda: config.settings.twitch, lambda: config.names(TWITCH), channel, now)
        platform = self._platform = TwitchPlatform(chat)
        self._chat = StreamChat(outbox.to(platform), self._picker, platform.wait_s)

    def medium(self, channel: Channel, otherwise: Medium) -> Medium:
        if channel == TWITCH:
            return self._chat
        on_air = channel.id == self._config.on_air
        return OnAir(self._chat, otherwise) if on_air and isinstance(otherwise, Voice) else otherwise

    def start(
        self,
        life: Life,
        stream: Observable[StreamEvent],
        events: Observable[Event],
        enter: Callable[[Input], None],
    ) -> None:
        life.subscribe(self._picker.inputs.do_action(enter))
        life.subscribe(self._picker.banned.flat_map(self._forget))
        life.subscribe(self._picker.overdue.concat_map(self._thank))
        life.subscribe(self._services.desk.commands.do_action(lambda each: self._picker.obey(each.action)))
        life.subscribe(events.do_action(self._picker.notice))
        life.subscribe(stream.do_action(self._picker.take))
        life.subscribe(rx.interval(PICK_EVERY_S).do_action(lambda _: self._picker.pick()))

    def _forget(self, author_id: str) -> Observable[object]:
        self._services.report(Forgotten(person_id=author_id))
        return self._try("forgetting a banned viewer", lambda: self._services.memory.people.forget(author_id))

    def _thank(self, names: list[str]) -> Observable[object]:
        line = chat_line("", (), names)
        return self._try(
            "thanking supporters", lambda: self._platform.send(TWITCH, line, nonce="", reply_to=None)
        )

    def _try(self, doing: str, effect: Callable[[], Awaitable[object]]) -> Observable[object]:
        def fail(error: Exception, _: object) -> Observable[object]:
            self._services.report(Trouble(doing=doing, error=error))
            return rx.empty()

        return from_call(effect).catch(fail)
