"""Join the meter to the store, and tell people when a limit keeps the familiar from answering."""

import asyncio
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

from reactivex.subject import Subject

from flows.config.config import Config
from operators.cost.meter import Meter
from operators.events import Event, Refused, Report, Spent, Trouble
from operators.messages import Channel
from operators.ports import Outbox
from sinks.outbox import SEND_TIMEOUT_S, TextOutbox
from sinks.store.database import Database
from sinks.store.spending import Spending

CAP_NOTICE = "(I have reached today's spending limit. It resets at midnight UTC.)"
RATE_NOTICE = "(That is more replies than I may give one person just now. Try again in a few minutes.)"


class NoticeOutbox(TextOutbox):
    def announce(self, channel: Channel, text: str, report: Report) -> None:
        """Post words that are not the character's, and so stay out of history."""

        async def post() -> None:
            try:
                async with asyncio.timeout(SEND_TIMEOUT_S):
                    await self._platform.send(channel, text, nonce=secrets.token_hex(12), reply_to=None)
            except Exception as error:
                report(Trouble(channel_id=channel.id, doing="posting a notice", error=error))

        self._start(post())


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
        if is_news and isinstance(outbox, NoticeOutbox):
            outbox.announce(refused.channel, text, self.report)
