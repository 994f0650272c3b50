"""`python -m tests.loopback.launch URL ARGS...` is `familiar ARGS...` with discord.py aimed at URL."""

import sys

import discord
from yarl import URL


def aim_discord_at(url: str) -> None:
    discord.http.Route.BASE = f"{url}/api/v10"
    discord.Asset.BASE = f"{url}/cdn"
    discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = URL(url).with_scheme("ws") / "gateway"


if __name__ == "__main__":
    aim_discord_at(sys.argv.pop(1))

    from flows.cli import main

    sys.exit(main())
