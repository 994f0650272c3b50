"""A familiar's folder."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from flows.config.environment import Environment
from flows.config.files import write_atomically
from operators.errors import FamiliarError, SettingsError

STARTER_ID = "wren"
_ID = re.compile(r"\w[\w .-]{0,63}")


def slug(name: str) -> str:
    """A name made fit for a folder or file; empty if it has no letters or digits."""
    return "-".join(re.findall(r"\w+", name.lower()))[:48].strip("-")


def starter(name: str) -> str:
    return (files("flows") / "starter" / name).read_text("utf-8")


@dataclass(frozen=True, slots=True)
class Home:
    path: Path

    @classmethod
    def find(cls, environment: Environment, familiar_id: str | None = None) -> "Home":
        """The familiar that is named, else the only one that the operator made, else the starter."""
        root = environment.familiar_home.expanduser()
        existing = sorted(path.name for path in root.glob("*") if path.is_dir() and _ID.fullmatch(path.name))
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
        return self.path / "character.toml"

    @property
    def channels(self) -> Path:
        return self.path / "channels"

    @property
    def persona(self) -> Path:
        return self.path / "memory" / "self"

    @property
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
        return self.channels / f"{channel_id}.toml"

    def require(self) -> "Home":
        if not self.path.is_dir():
            raise SettingsError(f"There is no familiar in {self.path}. Make it with: familiar init {self.id}")
        return self

    def create(self, contents: Mapping[str, str | bytes] | None = None) -> None:
        """Make the folder whole or not at all, from the starter's files and the given ones, by relative path."""
        if self.path.exists() and any(self.path.iterdir()):
            raise FamiliarError(f"{self.path} exists already. Edit its files, or choose another id.")
        everything = {"character.toml": starter("character.toml"), **(contents or {})}
        if not any(name.startswith("memory/self/") for name in everything):
            everything["memory/self/persona.md"] = starter("persona.md").format(name=self.default_name)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.path.parent, prefix=".new-") as scratch:
            draft = Home(Path(scratch) / self.id)
            draft.path.mkdir(mode=0o700)
            draft.channels.mkdir()
            draft.lore.mkdir()
            for name, content in everything.items():
                write_atomically(draft.path / name, content)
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
