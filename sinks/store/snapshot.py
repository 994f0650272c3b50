"""A copy of the database as it is at one moment, taken while another process writes to it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from operators.errors import StoreError
from sinks.store.database import BUSY_TIMEOUT_S


def snapshot(database: Path, target: Path) -> None:
    """The copy has no free pages, where erased text could linger. Neither file is migrated."""
    try:
        with closing(sqlite3.connect(database, timeout=BUSY_TIMEOUT_S)) as connection:
            connection.execute("VACUUM INTO ?", [str(target)])
    except sqlite3.Error as error:
        raise StoreError(f"{database} could not be copied: {error}") from error
