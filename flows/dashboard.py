"""Wire the dashboard to a familiar: events out, commands and corrections in."""

import logging
import secrets
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from flows.familiar import Familiar
from flows.stages import layout
from operators.desk import Command
from operators.events import AwaitingApproval, Ended, Event, Forgotten, ModelCalled
from operators.messages import Channel, Deleted, Edited, Message
from operators.trace import Trace
from sinks.dashboard import items
from sinks.dashboard.feed import Feed, Item
from sinks.dashboard.server import Correction, Server
from sinks.store.corrections import Corrections

BATCH_S = 0.5
TURNS = 500
HITS = 30

log = logging.getLogger("familiar.dashboard")
log.setLevel(logging.INFO)  # the links show even where a command logs only warnings


@dataclass(frozen=True, slots=True)
class Health:
    name: str
    state: Literal["ok", "down", "idle"]
    detail: str


async def open_dashboard(
    familiar: Familiar,
    services: Callable[[], Iterable[Health]] = tuple,
    locate: Callable[[str], tuple[Channel, str]] = lambda channel_id: (Channel(channel_id), channel_id),
) -> None:
    """Serve it until the process stops. `locate` gives a channel with its parent, and its name."""
    life, config = familiar.life, familiar.services.config
    dashboard = Dashboard(familiar, services, locate)
    token = secrets.token_urlsafe(24)
    overlay_token = _lasting_token(config.home.database.with_name("overlay.token"))
    server = Server(dashboard, token, overlay_token)
    life.closing.push_async_callback(server.close)
    life.closing.callback(dashboard.close)
    try:
        address = await server.start(config.settings.dashboard.port)
    except OSError as error:
        log.error("The dashboard is off: %s", error)
        return
    life.closing.callback(familiar.events.subscribe(dashboard.notice).dispose)
    life.closing.callback(familiar.traces.finished.subscribe(dashboard.finish).dispose)
    log.info("Open %s/?token=%s for the dashboard.", address, token)
    log.info("Add %s/overlay?token=%s to OBS for captions.", address, overlay_token)


def _lasting_token(path: Path) -> str:
    """The same at every start, so that OBS keeps its link."""
    with suppress(OSError, ValueError):
        if token := path.read_text("ascii").strip():
            return token
    token = secrets.token_urlsafe(24)
    with suppress(OSError):
        path.touch(0o600)
        path.write_text(token)
    return token


class Dashboard:
    def __init__(
        self,
        familiar: Familiar,
        services: Callable[[], Iterable[Health]],
        locate: Callable[[str], tuple[Channel, str]],
    ) -> None:
        self._familiar, self._services, self._locate = familiar, services, locate
        self._config, self._memory = familiar.services.config, familiar.services.memory
        self._corrections = Corrections(self._memory.history.database)
        self._pages, self._overlays = Feed(BATCH_S), Feed(0)
        self._held: dict[str, AwaitingApproval] = {}  # by turn
        self._calls: dict[str, ModelCalled] = {}  # the last that was answered or failed, by slot

    def notice(self, event: Event) -> None:
        match event:
            case ModelCalled(status="ok" | "error"):
                self._calls[event.slot] = event
            case AwaitingApproval():
                self._held[event.turn_id] = event
                self._pages.publish(self._desk())
            case Ended() if self._held.pop(event.turn_id, None):
                self._pages.publish(self._desk())
            case Forgotten():
                self._forget()
        if self._pages.is_watched and (marble := items.marble(event)):
            self._pages.publish(marble)
        if self._overlays.is_watched and (caption := items.caption(event, self._config.on_air)):
            self._overlays.publish(caption)

    def finish(self, trace: Trace) -> None:
        if self._pages.is_watched:
            self._pages.publish(items.turn(trace))

    def close(self) -> None:
        self._pages.close()
        self._overlays.close()

    def events(self) -> AsyncGenerator[list[Item], None]:
        return self._pages.batches(lambda: [self._desk()])

    def captions(self) -> AsyncGenerator[list[Item], None]:
        return self._overlays.batches(list)

    def health(self) -> Item:
        states = {each.name: each.state for each in self._health()}
        return {"status": "degraded" if "down" in states.values() else "ok", "services": states}

    def metrics(self) -> str:
        return self._familiar.traces.metrics()

    def obey(self, command: Command) -> None:
        if command.action in ("approve", "reject"):
            self._held.pop(command.turn_id, None)
        self._familiar.desk.commands.on_next(command)
        self._pages.publish(self._desk())

    async def state(self) -> Item:
        return {**self._desk(), "name": self._config.name, "health": list(map(asdict, self._health()))}

    async def turns(self) -> list[Item]:
        traces = self._familiar.traces
        known = {each.turn_id: each for each in (*await traces.stored(TURNS), *traces.recent(TURNS))}
        return list(map(items.turn, known.values()))

    async def channels(self) -> list[Item]:
        return [{"id": each, "name": self._locate(each)[1]} for each in await self._corrections.channels()]

    async def channel(self, channel_id: str) -> Item:
        channel, name = self._locate(channel_id)
        return {"name": name, "layout": layout(self._familiar.services, channel)}

    async def prompt(self, turn_id: str) -> list[Item] | None:
        return items.prompt(self._familiar.traces.get(turn_id))

    async def search(self, channel_id: str, query: str) -> list[Item]:
        return list(map(items.memory, await self._memory.search(channel_id, query, HITS)))

    async def correct(self, correction: Correction) -> bool:
        if correction.kind == "fact":
            found = await self._corrections.change_fact(correction.id, correction.text)
        else:
            found = await self._change_line(correction)
        self._familiar.traces.drop_prompts()
        self._pages.publish({"kind": "corrected"})
        return found

    async def _change_line(self, correction: Correction) -> bool:
        if not (line := await self._corrections.line(correction.channel, correction.id)):
            return False
        channel, text = self._locate(correction.channel)[0], correction.text
        self._familiar.inputs.on_next(
            Deleted(channel.id, frozenset([line.id]))
            if text is None
            else Edited(Message(channel=channel, id=line.id, author=line.author, text=text, time=line.time))
        )
        return True

    def _forget(self) -> None:
        """A held reply may quote what was erased, so it goes too."""
        self._pages.forget()
        self._overlays.forget()
        held, self._held = self._held, {}
        for turn_id in held:
            self._familiar.desk.commands.on_next(Command("reject", turn_id))
        self._pages.publish(self._desk())

    def _desk(self) -> Item:
        desk = self._familiar.desk
        held = [
            {"turn": turn, "channel": each.channel_id, "text": each.text} for turn, each in self._held.items()
        ]
        return {"kind": "desk", "muted": desk.muted, "approval": desk.needs_approval, "held": held}

    def _health(self) -> list[Health]:
        models = [
            Health(f"{slot} model", "ok", f"{call.model}, {call.duration_s:.2f} s")
            if call.status == "ok"
            else Health(f"{slot} model", "down", f"{call.model} failed")
            for slot, call in self._calls.items()
        ]
        idle = Health("models", "idle", "not called yet")
        return [*self._services(), *(models or [idle]), self._spending()]

    def _spending(self) -> Health:
        meter = self._familiar.costs.meter
        if cap := meter.cap_reached:
            return Health("spending", "down", f"reached {cap}")
        return Health("spending", "ok", f"${meter.spent_today.usd:.2f} today")
