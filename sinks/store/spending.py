"""What each day's calls cost, and where the familiar has said that a cap is reached."""

import sqlite3
from dataclasses import dataclass
from datetime import date, timedelta

from operators.cost.amounts import Amount
from operators.events import Spent
from sinks.store.database import Database

KEPT = timedelta(days=400)

# A person is named only while they have a line there, so a call that ends after `forget` leaves no trace.
_ADD = """
INSERT INTO spending VALUES (
    :day, :slot, :model, :paid, :channel,
    CASE :person WHEN '' THEN '' ELSE coalesce((
        SELECT author_id FROM lines WHERE channel = :channel AND author_id = :person
        ORDER BY position DESC LIMIT 1
    ), '') END,
    1, :estimated, :usd, :tokens, :speech_s
) ON CONFLICT (day, slot, model, paid, channel, person_id) DO UPDATE SET
    calls = calls + 1, estimated_calls = estimated_calls + :estimated,
    usd = usd + :usd, tokens = tokens + :tokens, speech_s = speech_s + :speech_s
"""
_BY_SLOT = """
SELECT slot, sum(calls), sum(estimated_calls), sum(tokens), total(speech_s), total(usd)
FROM spending WHERE day >= ? GROUP BY slot ORDER BY total(usd) DESC, slot
"""


@dataclass(frozen=True, slots=True)
class SlotCost:
    calls: int
    estimated_calls: int
    tokens: int
    speech_s: float
    usd: float


class Spending:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._notices: set[tuple[str, str, str]] = set()

    async def load(self, today: date) -> Amount:
        """Drop what is too old to keep, and return what paid endpoints have cost today."""

        def read(db: sqlite3.Connection) -> Amount:
            db.execute("DELETE FROM spending WHERE day < ?", (str(today - KEPT),))
            db.execute("DELETE FROM cap_notices WHERE day < ?", (str(today),))
            self._notices = set(db.execute("SELECT day, channel, cap FROM cap_notices"))
            query = "SELECT total(usd), total(tokens), total(speech_s) FROM spending WHERE day = ? AND paid"
            usd, tokens, speech_s = db.execute(query, (str(today),)).fetchone()
            return Amount(usd, int(tokens), speech_s)

        return await self._database.run(read)

    async def by_slot(self, first_day: date) -> dict[str, SlotCost]:
        """The dearest first."""
        rows = await self._database.run(lambda db: db.execute(_BY_SLOT, (str(first_day),)).fetchall())
        return {slot: SlotCost(*totals) for slot, *totals in rows}

    def record(self, spent: Spent) -> None:
        account, amount = spent.account, spent.amount
        row = {
            "day": str(spent.day),
            "slot": account.slot,
            "model": account.model,
            "paid": account.paid,
            "channel": account.channel_id,
            "person": account.person_id,
            "estimated": spent.estimated,
            "usd": amount.usd,
            "tokens": amount.tokens,
            "speech_s": amount.speech_s,
        }
        self._database.post(lambda db: db.execute(_ADD, row).rowcount, "recording a call's cost")

    def first_notice(self, day: date, channel_id: str, cap: str) -> bool:
        """True once for a day, a channel and a cap's value, across restarts too."""
        notice = (str(day), channel_id, cap)
        if notice in self._notices:
            return False
        self._notices = {notice, *(other for other in self._notices if other[0] == notice[0])}
        insert = "INSERT OR IGNORE INTO cap_notices VALUES (?, ?, ?)"
        self._database.post(lambda db: db.execute(insert, notice).rowcount, "recording a notice")
        return True
