"""Read and write the files that an operator edits."""

import asyncio
import difflib
import logging
import re
import tomllib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar, TypeVarTuple, cast

from pydantic import BaseModel, ValidationError

from operators.errors import SettingsError
from sources.typos import ENCODING, NOT_UTF8, TOML, advice

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
M = TypeVar("M", bound=BaseModel)

MAX_FILE_BYTES = 1_000_000

log = logging.getLogger("familiar")


_looks: dict[Hashable, tuple[object]] = {}


def once_a_tick(look: Callable[[*Ts], T]) -> Callable[[*Ts], T]:
    """Keep a look at the disk until the loop's next tick, since a burst of turns asks for it thousands of times."""

    def remembered(*arguments: *Ts) -> T:
        key = (look, arguments)
        if kept := _looks.get(key):
            return cast(T, kept[0])
        seen = look(*arguments)
        with suppress(RuntimeError):  # there is no loop
            asyncio.get_running_loop().call_soon(_looks.pop, key, None)
            _looks[key] = (seen,)
        return seen

    return remembered


def files_in(folder: Path, *suffixes: str) -> list[Path]:
    """In the same order on every system, without hidden files or Word's `~$` lock files."""
    paths = (path for path in folder.glob("[!.~]*") if path.suffix.lower() in suffixes)
    return sorted(paths, key=lambda path: (path.name.lower(), path.name))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Say which file a fault is in."""
    try:
        yield
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Put into words what can go wrong in reading a text file."""
    try:
        yield
    except UnicodeError:
        raise SettingsError(f"{path} {NOT_UTF8}") from None
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    with reading(path):
        if path.stat().st_size > max_bytes:
            raise SettingsError(f"{path} is larger than {max_bytes:,} bytes.")
        return path.read_text(ENCODING)


def read_toml(path: Path, shape: type[M], max_bytes: int = MAX_FILE_BYTES) -> M:
    text = read_text(path, max_bytes)
    try:
        return shape.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line_number = int(place[1]) if place else text.count("\n") + 1
        raise SettingsError(f"{path}: {error}.{advice(TOML, text, line_number)}") from None
    except ValidationError as error:
        raise SettingsError(f"{path}: {explain(error, shape)}") from None


def explain(error: ValidationError, shape: type[BaseModel]) -> str:
    """Each fault with its key, and never its value, which may be a secret."""
    faults = []
    for fault in error.errors():
        key = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        if fault["type"] == "extra_forbidden":
            alike = difflib.get_close_matches(key.lower(), _keys(shape), n=1)
            if (
                "." in key and (own := key.rpartition(".")[2]) in shape.model_fields
            ):  # added at the file's end
                alike = [f"{own}, above the first [table]"]
            faults.append(f"unknown key {key}" + (f" (did you mean {alike[0]}?)" if alike else ""))
        else:
            message = fault["msg"].replace("a valid tuple", "a list in [brackets]")
            faults.append(f"{key}: {message}" if key else message)
    return "; ".join(faults)


def _keys(shape: type[BaseModel]) -> list[str]:
    keys = list(shape.model_fields)
    for name, field in shape.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += [f"{name}.{key}" for key in _keys(field.annotation)]
    return keys


def set_keys(path: Path, **values: str | bool | None) -> None:
    """Set keys of a TOML file, or remove those given as None, keeping its comments and layout."""
    import tomlkit

    try:
        document = tomlkit.parse(read_text(path) if path.exists() else "")
    except tomlkit.exceptions.TOMLKitError as error:
        raise SettingsError(f"{path}: {error}") from None
    for key, value in values.items():
        if value is None:
            document.pop(key, None)
        else:
            document[key] = value
    write_atomically(path, tomlkit.dumps(document))


def write_atomically(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    draft.replace(path)
    _looks.clear()


@once_a_tick
def _stamp(path: Path) -> tuple[int, ...]:
    """What changes with a file. Empty, if there is none."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)


class Watched(Generic[T]):
    """Files' contents, parsed again when they change. A broken edit is logged once, and the last good one stays."""

    def __init__(self, parse: Callable[[Path], T], *, strict: bool) -> None:
        self.strict = strict  # raise instead, as is right at start-up
        self._parse = parse
        self._seen: dict[Path, tuple[object, T | None]] = {}

    def get(self, path: Path) -> T | None:
        if not (stamp := _stamp(path)):
            self._seen.pop(path, None)
            return None
        seen, value = self._seen.get(path, (None, None))
        if stamp != seen:
            try:
                value = self._parse(path)
            except SettingsError as error:
                if self.strict:
                    raise
                log.error("%s - keeping the last good settings", error)
            self._seen[path] = (stamp, value)
        return value
