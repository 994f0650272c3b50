"""Read a line of chat for what it is: a moderator's order, something to pass on, or neither."""

import re
from collections.abc import Iterable

from operators.messages import Author
from operators.twitch.events import Chat
from operators.twitch.safety import is_blocked, is_blocked_name
from operators.twitch.settings import TwitchSettings


def is_command(chat: Chat) -> bool:
    """For any bot, from anyone."""
    return chat.text.lstrip().startswith("!")


def order_in(command: Chat, names: Iterable[str]) -> str:
    """The last word of a moderator's command to the familiar, and otherwise nothing."""
    whom, _, order = " ".join(re.findall(r"[\w'-]+", command.text.casefold())).rpartition(" ")
    return order if command.is_moderator and whom in ("familiar", *map(str.casefold, names)) else ""


def is_readable(chat: Chat, settings: TwitchSettings) -> bool:
    terms = settings.blocked_terms
    return (
        settings.events.chat
        and chat.login.lower() not in settings.ignore
        and not is_blocked(chat.text, terms)
        and not any(is_blocked_name(name, terms) for name in (chat.author.name, chat.login))
    )


def speakable_name(author: Author | None, terms: tuple[str, ...]) -> str:
    return "someone" if author is None or is_blocked_name(author.name, terms) else author.name
