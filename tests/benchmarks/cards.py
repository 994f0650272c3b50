"""Checks published cards and lorebooks through the real commands, and times imports and lore scans.

Usage: python -m tests.benchmarks.cards DATA, a folder that holds cards/ and lorebooks/.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from flows.config.config import Config
from flows.config.home import Home
from flows.persona import Persona
from operators.context.prompt import pack
from operators.lore.activation import marked
from operators.messages import Channel
from tests.benchmarks.tables import print_table

CARDS: dict[str, dict[str, object]] = {  # a number is a file's length in characters, or a count
    "seraphina-v2.png": {"name": "Seraphina", "description": 2851, "greeting": 785, "entries": 4},
    "seraphina-v3.png": {"name": "Seraphina", "description": 2844, "entries": 4},
    "bunny-guide-v2-v3.png": {"name": "Bunny Guide", "system-prompt": 743, "entries": 29},
    "nora-v3.json": {"name": "Nora Bennett", "aliases": ["Nora"], "alternates": 1, "entries": 1},
    "placeholder-v1.json": {"name": "...name..."},
    "placeholder-pygmalion.json": {"name": "...name..."},
}
FIRED = {"Is the glade near?": [2], "a magical forest": [0], "hello": []}  # in Eldoria, without recursion


def familiar(home: Home, *arguments: object) -> str:
    command = [sys.executable, "-c", "from flows.cli import main; main()", *map(str, arguments)]
    environment = os.environ | {"FAMILIAR_HOME": str(home.path.parent), "FAMILIAR_ID": home.id}
    return subprocess.run(
        command, env=environment, input="", capture_output=True, text=True, check=True
    ).stdout


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def entries(home: Home) -> list[dict[str, Any]]:
    return [
        entry for path in home.lore.iterdir() for entry in tomllib.loads(path.read_text("utf-8"))["entries"]
    ]


def fired(home: Home, text: str) -> list[int]:
    return [int(number) for number in re.findall(r"^\S+ #(\d+)", familiar(home, "lore", "test", text), re.M)]


def check_card(home: Home, path: Path) -> Iterator[tuple[str, object, object]]:
    familiar(home, "init", "--card", path)
    found = tomllib.loads(home.character_file.read_text("utf-8"))
    found |= {file.stem: len(file.read_bytes().decode()) for file in home.persona.glob("*.md")}
    found |= {"entries": len(entries(home)), "alternates": len(list(home.persona.glob("greetings/*")))}
    yield from ((key, found.get(key), expected) for key, expected in CARDS[path.name].items())
    config = Config(home)
    settings = config.in_force(Channel(""))
    yield "sections cut", pack(Persona(config).standing(settings), settings.limits.prompt_tokens)[1], ()
    for number, entry in list(enumerate(entries(home)))[-2:]:
        yield f"key {entry['keys'][0]!r} fires", number in fired(home, f"And {entry['keys'][0]}?"), True


def check_book(home: Home, path: Path) -> Iterator[tuple[str, object, object]]:
    familiar(home, "init")
    familiar(home, "lore", "import", path)
    yield "entries", len(entries(home)), 4
    (book,) = home.lore.iterdir()
    book.write_text(book.read_text("utf-8").replace("recursive = true", "recursive = false"), "utf-8")
    yield from ((text, fired(home, text), expected) for text, expected in FIRED.items())


def print_checks(data: Path, root: Path) -> bool:
    sound, rows = True, []
    for folder, check in (("cards", check_card), ("lorebooks", check_book)):
        for path in sorted((data / folder).iterdir()):
            results = list(check(Home(root / path.stem), path))
            wrong = [
                f"{what}: {found!r}, not {expected!r}"
                for what, found, expected in results
                if found != expected
            ]
            rows.append([path.name, "; ".join([f"{len(results) - len(wrong)} of {len(results)}", *wrong])])
            sound &= not wrong
    print_table(["File", "Checks passed"], *rows)
    return sound


def times(root: Path, size: int, runaway_patterns: int) -> list[object]:
    """Entries of three keys and 60 words, and messages of 30 words that hold one key, so that recursion runs."""
    chance = Random(0)
    words = [
        "".join(chance.choices("etaoinshrdlucm", k=chance.randint(4, 9))) for _ in range(size * 3 + 20_000)
    ]
    keys = [words[at * 3 : at * 3 + 3] for at in range(size)] + [
        [f"/(a|aa)+{n}$/"] for n in range(runaway_patterns)
    ]
    book = [{"keys": each, "content": " ".join(chance.choices(words, k=60))} for each in keys]
    home = Home(root / f"size-{len(book)}")
    home.create()
    (path := root / "book.json").write_text(json.dumps({"entries": book}))
    importing = milliseconds(lambda: familiar(home, "lore", "import", path))
    config = Config(home)
    loading = milliseconds(lambda: Persona(config))
    persona, settings = Persona(config), config.in_force(Channel(""))

    def turn(text: str) -> None:
        persona.character(settings)
        persona.standing(settings)
        persona.select(settings, [marked("Bo", text)], persona.macros("Bo"))

    ending = "a" * 60 + "!0123456789" if runaway_patterns else ""
    texts = (
        " ".join([*chance.choices(words[-20_000:], k=29), chance.choice(keys)[0], ending]) for _ in range(100)
    )
    turns = statistics.quantiles([milliseconds(partial(turn, text)) for text in texts], n=20)
    return [
        f"{size:,}",
        runaway_patterns,
        f"{importing:.0f}",
        f"{loading:.0f}",
        f"{turns[9]:.1f} / {turns[18]:.1f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    with TemporaryDirectory() as scratch:
        passed = print_checks(parser.parse_args().data, Path(scratch))
        print_table(
            ["Entries", "Runaway regex keys", "Import, whole process, ms", "Load, ms", "Scan, p50 / p95, ms"],
            *(times(Path(scratch), *shape) for shape in ((30, 0), (1000, 0), (10_000, 0), (30, 100))),
        )
    sys.exit(not passed)
