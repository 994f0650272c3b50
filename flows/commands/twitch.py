"""`familiar twitch login`"""

import asyncio
from argparse import Namespace
from pathlib import Path

import tomlkit

from flows.config.config import Config
from flows.config.environment import Environment
from flows.config.files import read_text, write_atomically
from flows.config.home import Home
from flows.life import Life, live
from flows.twitch.client import open_wire
from operators.errors import FamiliarError, SettingsError
from sources.twitch import oauth
from sources.twitch.running import persist
from sources.twitch.tokens import Role, SignIn, TokenFile
from sources.twitch.topics import BOT_SCOPES, BROADCASTER_SCOPES


def login(arguments: Namespace) -> None:
    environment = Environment.load()
    home = Home.find(environment).require()
    channel = Config(home).settings.twitch.channel
    file = TokenFile(home.path, "bot" if arguments.bot else "broadcaster")
    if arguments.bot and not channel:
        raise SettingsError("Sign in as the broadcaster first, with: familiar twitch login")

    def show(code: oauth.DeviceCode) -> None:
        print(f"In a browser that is signed in to Twitch as the {file.role}, open {code.verification_uri}")
        print(f"and enter the code {code.user_code}", flush=True)

    async def main(life: Life) -> None:
        wire = open_wire(life, environment)
        grant = await oauth.authorise(wire, BOT_SCOPES if arguments.bot else BROADCASTER_SCOPES, show)
        identity = await persist(lambda: oauth.validate(wire, grant))
        if identity is None:
            raise FamiliarError("Twitch withdrew the sign-in at once. Run the command again.")
        _check_account(identity.login, file.role, channel)
        async with file.locked():
            file.write(SignIn(user_id=identity.user_id, login=identity.login, grant=grant))
        print(f"Signed in as {identity.login}, the {file.role}.")
        if not channel:
            _set_channel(home.character_file, identity.login)
            print(f"Set [twitch] channel to {identity.login} in {home.character_file}.")

    asyncio.run(live(main))


def _check_account(login: str, role: Role, channel: str | None) -> None:
    """Twitch authorises whoever the browser is signed in as, which is easily the wrong account."""
    if role == "bot" and login == channel:
        raise FamiliarError(
            f"That was the broadcaster, {login}, so nothing was saved."
            " Try again, and open the link in a private window as the bot."
        )
    if role == "broadcaster" and channel not in (None, login):
        raise FamiliarError(
            f"That was {login}, but [twitch] channel is {channel}, so nothing was saved."
            f" Try again as {channel}, or add --bot to chat as {login}."
        )


def _set_channel(path: Path, channel: str) -> None:
    document = tomlkit.parse(read_text(path) if path.exists() else "")
    document.setdefault("twitch", tomlkit.table())["channel"] = channel
    write_atomically(path, tomlkit.dumps(document))
