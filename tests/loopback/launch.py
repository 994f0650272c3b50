"""`python -m tests.loopback.launch URL ARGS...` is `familiar ARGS...` with discord.py aimed at URL."""

import os
import sys

import aiohttp
import discord
from yarl import URL


def aim_discord_at(url: str) -> None:
    discord.http.Route.BASE = f"{url}/api/v10"
    discord.Asset.BASE = f"{url}/cdn"
    discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = URL(url).with_scheme("ws") / "gateway"


def trust(certificate: str) -> None:
    """Have aiohttp, and nothing else, trust the voice server: discord.py dials it only over TLS."""
    aiohttp.connector._SSL_CONTEXT_VERIFIED.load_verify_locations(cadata=certificate)


if __name__ == "__main__":
    aim_discord_at(sys.argv.pop(1))
    if certificate := os.environ.get("LOOPBACK_CERTIFICATE"):
        trust(certificate)

    from flows.cli import main

    sys.exit(main())
