"""`familiar config show`"""

import json
from argparse import Namespace

import tomlkit

from flows.config.config import Config
from flows.config.environment import Environment
from flows.config.home import Home
from flows.config.models import CharacterFile
from operators.messages import Channel


def show(arguments: Namespace) -> None:
    config = Config(Home.find(Environment.load()).require())
    settings = config.in_force(Channel(arguments.channel or "")).model_copy(update={"name": config.name})
    keys = None if arguments.channel else set(CharacterFile.model_fields)
    shown = settings.model_dump(mode="json", include=keys, exclude_none=True)
    print(
        json.dumps(shown, indent=2, ensure_ascii=False) if arguments.json else tomlkit.dumps(shown).rstrip()
    )
