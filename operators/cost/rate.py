"""How many paid replies each person has had lately."""

from collections.abc import Callable
from dataclasses import dataclass, field

from operators.cost.amounts import Account
from operators.cost.settings import CostSettings


@dataclass(slots=True)
class _Recent:
    turns: dict[str, float] = field(default_factory=dict)  # when each began
    told: bool = False


class RateLimit:
    """A turn counts once, however many calls it makes. A person is kept until their window is empty."""

    def __init__(self, settings: Callable[[], CostSettings], now_s: Callable[[], float]) -> None:
        self._settings, self._now_s = settings, now_s
        self._people: dict[str, _Recent] = {}

    def allows(self, account: Account) -> bool:
        turns = self._turns(account.person_id)
        return account.turn_id in turns or len(turns) < self._settings().person_replies

    def count(self, account: Account) -> None:
        for person_id in list(self._people):
            self._turns(person_id)
        self._people.setdefault(account.person_id, _Recent()).turns.setdefault(account.turn_id, self._now_s())

    def first_notice(self, person_id: str) -> bool:
        """True once, and not again until the person has paused for a whole window."""
        recent = self._people.get(person_id, _Recent())
        was_told, recent.told = recent.told, True
        return not was_told

    def _turns(self, person_id: str) -> dict[str, float]:
        recent = self._people.get(person_id, _Recent())
        since = self._now_s() - self._settings().person_window_s
        recent.turns = {turn_id: at for turn_id, at in recent.turns.items() if at > since}
        if not recent.turns:
            self._people.pop(person_id, None)
        return recent.turns
