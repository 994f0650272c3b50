"""Who can read each channel, and so whose memories a channel may draw on."""

import sqlite3
from collections.abc import Collection, Sequence

from operators.messages import Survey
from sinks.store.database import Database

_PUBLIC = """
    SELECT place.channel FROM places place LEFT JOIN places parent ON parent.channel = place.parent
    WHERE place.server = ? AND place.public AND (place.parent IS NULL OR parent.public)
"""


class Places:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unsure: set[str] = set()  # servers whose latest survey is not stored
        self._public: dict[str, frozenset[str]] = {}  # by server, as read since its latest survey

    def update(self, survey: Survey) -> None:
        """Queued at once, so no later recall can use the older view."""

        def write(db: sqlite3.Connection) -> None:
            self._unsure.add(survey.server_id)
            self._public.clear()
            # A channel that is gone is private. Archived threads are not surveyed, and follow their parent.
            db.execute(
                "UPDATE places SET public = 0 WHERE server = ? AND parent IS NULL", (survey.server_id,)
            )
            db.executemany(
                "INSERT OR REPLACE INTO places VALUES (?, ?, ?, ?)",
                [
                    (place.id, survey.server_id, place.parent_id, public)
                    for place, public in survey.public.items()
                ],
            )
            db.commit()
            self._unsure.discard(survey.server_id)

        self._database.revision += 1
        self._database.post(write, "storing who can read the channels")

    async def audience(self, channel_id: str, links: Sequence[Collection[str]]) -> frozenset[str]:
        """The channel, its server's public channels, and whatever shares a link with it or with its server."""

        def read(db: sqlite3.Connection) -> frozenset[str]:
            servers = (
                db.execute("SELECT server FROM places WHERE channel = ?", (channel_id,)).fetchone() or ()
            )
            here = {channel_id, *servers}
            reach = here.union(*(link for link in links if here.intersection(link)))
            public = [found for each in reach - self._unsure if (found := self._public_in(db, each))]
            # An old server's first channel has the server's own id; such an id stands for the server.
            is_server = "SELECT 1 FROM places WHERE server = ?"
            named = (each for each in reach if not db.execute(is_server, (each,)).fetchone())
            own = frozenset((channel_id, *named))
            return public[0] if len(public) == 1 and own <= public[0] else own.union(*public)  # saves a copy

        return await self._database.run(read)

    def _public_in(self, db: sqlite3.Connection, server_id: str) -> frozenset[str]:
        if server_id not in self._public:
            self._public[server_id] = frozenset(row[0] for row in db.execute(_PUBLIC, (server_id,)))
        return self._public[server_id]
