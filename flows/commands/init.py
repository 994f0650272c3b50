"""`familiar init`"""

import getpass
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from dotenv import set_key

from flows.commands.lore import print_warnings
from flows.config.environment import ENV_FILE, Environment
from flows.config.files import naming
from flows.config.home import STARTER_ID, Home, ids_in, slug, starter
from operators.errors import SettingsError
from sources.cards.card import parse_card
from sources.cards.containers import read_file, unpack
from sources.cards.editable import book_toml, persona_files, toml_keys

_NEXT_STEPS = """\
The character is described in {home.persona}. Edit it there, and try it with `familiar chat`.

To bring it to Discord:
  1. At https://discord.com/developers/applications, make an application. Under Bot, press Reset Token,
     and put the token in .env as DISCORD_TOKEN=...
  2. On the same page, switch on Message Content Intent.
  3. Start `familiar run`, and open the invite link that it prints.
  4. In a channel, use /familiar summon."""


def init(arguments: Namespace) -> None:
    environment = Environment.load()
    asks = sys.stdin.isatty()
    familiar_id = arguments.id or environment.familiar_id
    if arguments.card:
        home = _from_card(arguments.card, environment, familiar_id)
    else:
        home = _from_scratch(environment, familiar_id, asks=asks)
    wants_token = asks and not environment.discord_token
    if wants_token and (token := getpass.getpass("The Discord bot's token, to save in .env (Enter skips): ")):
        set_key(ENV_FILE, "DISCORD_TOKEN", token.strip())
    print(_NEXT_STEPS.format(home=home))
    say_how_to_choose(home, environment)


def _from_scratch(environment: Environment, familiar_id: str | None, *, asks: bool) -> Home:
    if not familiar_id and asks:
        familiar_id = input(f"The familiar's id, which is also its name [{STARTER_ID}]: ").strip()
    home = Home.find(environment, familiar_id or STARTER_ID)
    contents = {}
    if (
        asks
        and not home.path.exists()
        and (about := input(f"Who is {home.default_name}? (Enter skips) ").strip())
    ):
        contents["memory/self/persona.md"] = about + "\n"
    if familiar_id or not home.path.exists():  # `familiar chat` may have made the starter already
        home.create(contents)
        print(f"Made {home.path}")
    return home


def _from_card(path: Path, environment: Environment, familiar_id: str | None) -> Home:
    warnings: list[str] = []
    with naming(path):
        original = read_file(path)
        card = parse_card(unpack(original), warnings.append)
    home = Home.find(environment, familiar_id or slug(card.name) or slug(path.stem) or "familiar")
    names = {"name": card.name, "aliases": [card.nickname] if card.nickname not in ("", card.name) else []}
    settings = toml_keys({key: value for key, value in names.items() if value})
    contents: dict[str, str | bytes] = {
        "character.toml": f"{settings}\n{starter('character.toml')}",
        f"originals/{path.name}": original,
        **{f"memory/self/{name}": text for name, text in persona_files(card).items()},
    }
    if card.creator_notes.strip():
        contents["originals/creator-notes.md"] = card.creator_notes
    if card.book.entries:
        contents["lore/card.toml"] = book_toml(card.book)
    home.create(contents)
    print(f"Made {home.path}: {card.name or home.default_name}; lore entries: {len(card.book.entries):,}")
    print_warnings(home, warnings)
    return home


def say_how_to_choose(home: Home, environment: Environment) -> None:
    with suppress(SettingsError):
        if Home.find(environment) == home:
            return
    print(f"\nTo choose this familiar, put FAMILIAR_ID={home.id} in .env")


def found_or_made(environment: Environment) -> Home:
    """Only the first familiar is made unasked: beside others, a missing one is more likely a typo."""
    home = Home.find(environment)
    if not ids_in(home.path.parent):
        home.create()
        print(f"Made {home.default_name}, a starter character, in {home.path}", file=sys.stderr)
    return home.require()
