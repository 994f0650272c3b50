"""A stand-in for Twitch on 127.0.0.1: sign-in, Helix and EventSub, for one channel.

async with TwitchServer() as twitch:  # give the process `twitch.env`
    twitch.auth.browser = twitch.bot  # who approves the next device code
    twitch.cheer(Account("Ann"), 100, "hello")
    print((await twitch.post(1)).text)
"""

from tests.loopback.twitch.auth import Account
from tests.loopback.twitch.server import Post, TwitchServer

__all__ = ["Account", "Post", "TwitchServer"]
