"""A Discord on 127.0.0.1 for the real discord.py: tests play the people, and the bot uses the wire."""

from tests.loopback.discord.faults import Fault
from tests.loopback.discord.server import DiscordServer
from tests.loopback.discord.world import Channel, Guild, Interaction, Message, Overwrite, Role, User

__all__ = [
    "Channel",
    "DiscordServer",
    "Fault",
    "Guild",
    "Interaction",
    "Message",
    "Overwrite",
    "Role",
    "User",
]
