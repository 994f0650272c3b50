"""`familiar backup` and `familiar restore`: a zip that holds the familiar's folder."""

import os
import sys
import zlib
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from flows.commands.init import say_how_to_choose
from flows.config.environment import Environment
from flows.config.home import Home
from operators.errors import FamiliarError
from sinks.store.snapshot import snapshot

_SKIPPED_ANYWHERE = (".env", ".env.*", ".*.new", "__pycache__")
_SKIPPED_AT_TOP = ("twitch-*.json", "overlay.token", "familiar.db", "familiar.db-*", "*.lock")


def backup(arguments: Namespace) -> None:
    home, target = Home.find(Environment.load()).require(), arguments.to
    if target.is_dir():
        target /= f"{home.id}-{datetime.now(UTC):%Y%m%d-%H%M%S}.zip"
    _check_target(target, home)
    with TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
        draft, database = Path(scratch, "draft.zip"), Path(scratch, home.database.name)
        with draft.open("wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
                _add(archive, home.path, home.id)
                if home.database.exists():
                    snapshot(home.database, database)
                    archive.write(database, f"{home.id}/{database.name}")
            file.flush()
            os.fsync(file.fileno())
        _check_target(target, home)  # again, since all that took a while
        draft.rename(target)
    print(target)


def restore(arguments: Namespace) -> None:
    environment = Environment.load()
    try:
        with ZipFile(arguments.file) as archive:
            home = Home.find(environment, familiar_id := _id_in(archive))
            if home.is_made():
                raise FamiliarError(
                    f"{home.path} exists already. Stop the familiar, and move that folder out of {home.path.parent}."
                )
            with home.drafted(familiar_id) as draft:
                archive.extractall(draft.path.parent)
    except (BadZipFile, zlib.error, EOFError) as error:
        raise FamiliarError(f"{arguments.file} is damaged, or is not a backup ({error}).") from None
    print(f"Restored {home.path}")
    print("A backup holds no secrets: bring .env along, and sign in to Twitch again.", file=sys.stderr)
    say_how_to_choose(home, environment)


def _check_target(target: Path, home: Home) -> None:
    if target.exists():
        raise FamiliarError(f"{target} exists already. Delete it, or choose another name.")
    if not target.parent.is_dir():
        raise FamiliarError(f"There is no folder {target.parent}.")
    if target.suffix.lower() != ".zip":
        raise FamiliarError(f"{target} is neither a folder nor a name that ends in .zip.")
    if target.resolve().is_relative_to(home.path.resolve()):
        raise FamiliarError(f"A backup cannot go inside the folder that it copies, {home.path}.")


def _add(archive: ZipFile, folder: Path, name: str) -> None:
    for path in _walk(folder, _SKIPPED_AT_TOP):
        inner = os.fsencode(path.relative_to(folder)).decode(errors="replace")
        with suppress(FileNotFoundError):  # deleted meanwhile
            archive.write(path, f"{name}/{inner}")


def _walk(folder: Path, skipped: tuple[str, ...] = ()) -> Iterator[Path]:
    """Links are followed, except those that lead back up."""
    yield folder
    for path in sorted(folder.iterdir()):
        if any(map(path.match, (*_SKIPPED_ANYWHERE, *skipped))):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not any(
            above.resolve().is_relative_to(path.resolve()) for above in path.parents
        ):
            yield from _walk(path)


def _id_in(archive: ZipFile) -> str:
    paths = [name.split("/") for name in archive.namelist()]
    tops = {top for top, *_ in paths}
    if len(tops) != 1 or not any(
        path[1:2] in (["character.toml"], ["memory"], ["familiar.db"]) for path in paths
    ):
        raise FamiliarError(f"{archive.filename} is not a backup: it does not hold one familiar's folder.")
    return tops.pop()
