"""Hand items to open pages without ever waiting for one."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

Item: TypeAlias = Mapping[str, object]

MAX_WAITING = 2000


@dataclass(eq=False)
class _Reader:
    waiting: list[Item]
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class Feed:
    def __init__(self, batch_s: float) -> None:
        self._batch_s = batch_s
        self._readers: set[_Reader] = set()

    @property
    def is_watched(self) -> bool:
        return bool(self._readers)

    def publish(self, item: Item) -> None:
        """A reader that has fallen too far behind is dropped. Its page reconnects, and starts afresh."""
        for reader in tuple(self._readers):
            reader.waiting.append(item)
            if len(reader.waiting) > MAX_WAITING:
                self._drop(reader)
            reader.woken.set()

    def forget(self) -> None:
        for reader in self._readers:
            reader.waiting.clear()
        self.publish({"kind": "forgotten"})

    def close(self) -> None:
        for reader in tuple(self._readers):
            self._drop(reader)

    async def batches(self, opening: Callable[[], list[Item]]) -> AsyncGenerator[list[Item], None]:
        reader = _Reader(opening())
        self._readers.add(reader)
        try:
            while reader in self._readers:
                batch, reader.waiting = reader.waiting, []
                reader.woken.clear()
                yield batch
                await asyncio.sleep(self._batch_s)
                await reader.woken.wait()
        finally:
            self._drop(reader)

    def _drop(self, reader: _Reader) -> None:
        self._readers.discard(reader)
        reader.waiting.clear()
        reader.woken.set()
