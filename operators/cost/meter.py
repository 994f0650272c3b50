"""Count every call, and let no paid one past a limit. The totals are in memory, so no call waits for a disk."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import date, datetime

from operators.cost.amounts import Account, Amount
from operators.cost.rate import RateLimit
from operators.cost.settings import CostSettings
from operators.errors import LimitError
from operators.events import CapReached, Report, Spent


@dataclass(slots=True, eq=False)
class Tab:
    """What a call under way is expected to cost. Its caller corrects this before it ends."""

    amount: Amount
    estimated: bool = True


class Meter:
    def __init__(
        self, settings: Callable[[], CostSettings], now: Callable[[], datetime], report: Report, spent: Amount
    ) -> None:
        """`spent` is what paid endpoints have cost so far today."""
        self.rate = RateLimit(settings, lambda: now().timestamp())
        self._settings, self._now, self._report = settings, now, report
        self._spent = {self.today: spent}
        self._open: set[Tab] = set()
        self._settled = asyncio.Event()
        self._reported: tuple[date, str] | None = None

    @property
    def today(self) -> date:
        return self._now().date()

    @property
    def spent_today(self) -> Amount:
        return self._spent.get(self.today, Amount())

    @property
    def cap_reached(self) -> str | None:
        """Its key and value."""
        return self._cap_met(self.spent_today)

    @asynccontextmanager
    async def tab(self, account: Account, at_most: Amount) -> AsyncIterator[Tab]:
        """Admit one call or raise LimitError, and charge it however it ends.

        It waits only if the calls under way might use up the rest of a cap.
        """
        tab = Tab(at_most)
        if account.paid:
            self.check(account)
            while self._cap_met(sum((other.amount for other in self._open), self.spent_today)):
                self._settled.clear()
                await self._settled.wait()
                self.check(account)
            if account.person_id and account.slot == "reply":
                self.rate.count(account)
            self._open.add(tab)
        try:
            yield tab
        finally:
            self._open.discard(tab)
            self.charge(account, tab.amount, estimated=tab.estimated)

    def check(self, account: Account) -> None:
        """Raise LimitError if no such call may begin now. Only a turn's calls are held to a person's rate."""
        if not account.paid:
            return
        if cap := self.cap_reached:
            if self._reported != (self.today, cap):
                self._reported = (self.today, cap)
                self._report(CapReached(cap=cap))
            raise LimitError(cap)
        if account.turn_id and not self.rate.allows(account):
            raise LimitError(f"person_replies = {self._settings().person_replies}", account.person_id)

    def charge(self, account: Account, amount: Amount, *, estimated: bool) -> None:
        if account.paid:
            self._spent = {self.today: self.spent_today + amount}
            self._settled.set()
        self._report(
            Spent(
                channel_id=account.channel_id,
                turn_id=account.turn_id,
                day=self.today,
                account=account,
                amount=amount,
                estimated=estimated,
            )
        )

    def _cap_met(self, amount: Amount) -> str | None:
        used = {
            "daily_usd": amount.usd,
            "daily_tokens": amount.tokens,
            "daily_speech_minutes": amount.speech_s / 60,
        }
        caps = self._settings().model_dump()
        return next((f"{key} = {caps[key]:.12g}" for key in used if used[key] >= caps[key]), None)
