"""A familiar's folder."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import regex

from flows.config.environment import Environment
from flows.config.files import files_in, write_atomically
from operators.errors import FamiliarError, SettingsError

STARTER_ID = "wren"
_ID = regex.compile(r"\w[\w .-]{0,63}")
_DEVICE = regex.compile(r"(?i)con|prn|aux|nul|com\d|lpt\d")  # no file on Windows can have these names
_join = lru_cache(4096)(Path.joinpath)  # making a path costs more than the `stat` that follows

log = logging.getLogger("familiar")


def slug(name: str) -> str:
    """A name made fit for a folder or file; empty if it has no letters or digits."""
    words = "-".join(regex.findall(r"\w+", name.lower()))[:48].strip("-")
    return f"{words}_" if _DEVICE.fullmatch(words) else words


def ids_in(root: Path) -> list[str]:
    return sorted(path.name for path in root.glob("*") if path.is_dir() and _ID.fullmatch(path.name))


def starter(name: str) -> str:
    return (files("flows") / "starter" / name).read_text("utf-8")


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def find(cls, environment: Environment, familiar_id: str | None = None) -> "Home":
        """The familiar that is named, else the only one that the operator made, else the starter."""
        root = environment.familiar_home.expanduser()
        existing = ids_in(root)
        if not (wanted := familiar_id or environment.familiar_id):
            made = [name for name in existing if name != STARTER_ID]
            if len(made) > 1:
                raise SettingsError(
                    f"{root} holds several familiars. Set FAMILIAR_ID to one: {', '.join(made)}."
                )
            wanted = made[0] if made else STARTER_ID
        if not _ID.fullmatch(wanted):
            raise SettingsError(
                f"{wanted!r} cannot be a familiar's id. Use up to 64 letters, digits, - and _."
            )
        if _DEVICE.fullmatch(wanted):
            raise SettingsError(f"{wanted!r} cannot be a familiar's id: Windows reserves that name.")
        alike = [name for name in existing if name.casefold() == wanted.casefold()]
        return cls(root / (wanted if wanted in alike or not alike else alike[0]))

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def default_name(self) -> str:
        return self.id.capitalize() if self.id.islower() else self.id

    @property
    def character_file(self) -> Path:
        return self._as_saved(self.path, "character.toml")

    @cached_property
    def channels(self) -> Path:
        return self.path / "channels"

    @cached_property
    def persona(self) -> Path:
        return self.path / "memory" / "self"

    @cached_property
    def lore(self) -> Path:
        return self.path / "lore"

    @property
    def originals(self) -> Path:
        """Imported files as they came. Nothing here reaches a prompt."""
        return self.path / "originals"

    @property
    def database(self) -> Path:
        return self.path / "familiar.db"

    def channel_file(self, channel_id: str) -> Path:
        return self._as_saved(self.channels, f"{channel_id}.toml")

    def _as_saved(self, folder: Path, name: str) -> Path:
        saved = self._capitalised.get(name)
        return saved if saved and saved.exists() else _join(folder, name)

    @cached_property
    def _capitalised(self) -> dict[str, Path]:
        """Settings files such as `123.TOML`, which Windows would find. Listed once, since lookups are many."""
        paths = (*files_in(self.path, ".toml"), *files_in(self.channels, ".toml"))
        found = {path.name.lower(): path for path in paths if path.name != path.name.lower()}
        if twin := next((path for path in paths if found.get(path.name.lower(), path) != path), None):
            raise SettingsError(f"{twin} and {found[twin.name.lower()].name} differ only in case. Keep one.")
        return found

    def is_made(self) -> bool:
        return self.path.exists() and any(self.path.iterdir())

    def require(self) -> "Home":
        if not self.path.is_dir():
            raise SettingsError(f"There is no familiar in {self.path}. Make it with: familiar init {self.id}")
        texts = ("*.toml.txt", "channels/*.txt", "lore/*.txt", "memory/**/*.txt")  # as Notepad names them
        if unread := [path for pattern in texts for path in self.path.glob(pattern)]:
            more = f" (and {len(unread) - 1:,} more)" if unread[1:] else ""
            log.warning(
                "%s%s is not read. Its name must end in .md, .toml or .json, not .txt.", unread[0], more
            )
        return self

    def create(self, contents: Mapping[str, str | bytes] | None = None) -> None:
        """Make the folder from the starter's files and the given ones, by relative path."""
        if self.is_made():
            raise FamiliarError(f"{self.path} exists already. Edit its files, or choose another id.")
        everything = {"character.toml": starter("character.toml"), **(contents or {})}
        if not any(name.startswith("memory/self/") for name in everything):
            everything["memory/self/persona.md"] = starter("persona.md").format(name=self.default_name)
        with self.drafted(self.id) as draft:
            for name, content in everything.items():
                write_atomically(draft.path / name, content)

    @contextmanager
    def drafted(self, name: str) -> Iterator["Home"]:
        """A new folder to fill, alone in its parent, which then becomes this one: whole or not at all."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.path.parent, prefix=".new-") as scratch:
            draft = Home(Path(scratch) / name)
            draft.path.mkdir(mode=0o700)
            draft.channels.mkdir()
            draft.lore.mkdir()
            yield draft
            if self.path.exists():
                self.path.rmdir()
            draft.path.rename(self.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep a second process from speaking as the same familiar. The system frees the lock after a crash."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / "familiar.lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise FamiliarError(f"Another process is already running {self.path}. Stop it first.") from None
        try:
            self.path.chmod(0o700)
            yield
        finally:
            lock.release()
