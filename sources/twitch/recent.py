"""A bounded memory of ids."""

from collections import OrderedDict


class Recent:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._ids: OrderedDict[str, None] = OrderedDict()

    def __contains__(self, id: object) -> bool:
        return id in self._ids

    def add(self, id: str) -> None:
        self._ids[id] = None
        if len(self._ids) > self._limit:
            self._ids.popitem(last=False)
