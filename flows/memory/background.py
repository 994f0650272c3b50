"""The memory work that runs behind the conversation."""

from collections.abc import Callable
from datetime import UTC, datetime

from reactivex import Observable

from flows.life import Life
from flows.memory.writer import Writer
from flows.stages import Services
from operators.events import Event, Prompted
from operators.memory.summarise import summarise


def remember_in_background(
    life: Life,
    services: Services,
    events: Observable[Event],
    now: Callable[[], datetime] = lambda: datetime.now(UTC),
) -> None:
    config, memory = services.config, services.memory
    summarised = events.filter(
        lambda event: not isinstance(event, Prompted) or config.settings.memory.summaries
    )
    life.subscribe(
        summarise(summarised, services.model, memory.summaries, lambda: config.name).do_action(
            services.report
        )
    )
    writer = Writer(memory, services.model, life.scheduler, services.report, now)
    life.subscribe(events.do_action(writer.notice))
    life.background(writer.run())
