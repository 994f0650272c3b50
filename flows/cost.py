"""Join the meter to the store, and tell people when a limit keeps the familiar from answering."""

from dataclasses import dataclass
from datetime import UTC, datetime

from reactivex.subject import Subject

from flows.config.config import Config
from operators.cost.meter import Meter
from operators.events import Event, Refused, Report, Spent
from operators.ports import Outbox
from sinks.store.database import Database
from sinks.store.spending import Spending

CAP_NOTICE = "(I have reached today's spending limit. It resets at midnight UTC.)"
RATE_NOTICE = "(That is more replies than I may give one person just now. Try again in a few minutes.)"


@dataclass(frozen=True, slots=True)
class Costs:
    meter: Meter
    spending: Spending
    report: Report

    @classmethod
    async def open(cls, config: Config, database: Database, events: Subject[Event]) -> "Costs":
        def now() -> datetime:
            return datetime.now(UTC)

        spending = Spending(database)
        meter = Meter(lambda: config.settings.cost, now, events.on_next, await spending.load(now().date()))
        events.subscribe(lambda event: spending.record(event) if isinstance(event, Spent) else None)
        return cls(meter, spending, events.on_next)

    def explain(self, refused: Refused, outbox: Outbox) -> None:
        """Say why there is no answer, unless that has been said."""
        error = refused.error
        if error.person_id:
            text, is_news = RATE_NOTICE, self.meter.rate.first_notice(error.person_id)
        else:
            text = CAP_NOTICE
            is_news = self.spending.first_notice(self.meter.today, refused.channel.id, error.limit)
        if is_news:
            outbox.announce(refused.channel, text, self.report)
