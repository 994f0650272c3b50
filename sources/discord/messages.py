"""discord.py's messages as ours."""

import re
from datetime import UTC, datetime

import discord

from operators.messages import Author, Channel, Message
from operators.room.admission import Post

PROXY_APPLICATIONS = frozenset({466378653216014359, 431544605209788416})  # PluralKit, Tupperbox
_EMOJI = re.compile(r"<a?(:\w+:)\d+>")
_COMMAND = re.compile(r"<(/[\w -]+):\d+>")
_TIMESTAMP = re.compile(r"<t:(\d{1,10})(?::[a-zA-Z])?>")
_MENTION = re.compile(r"<(@|#)[!&]?(\d+)>")
_PROXY_QUOTE = re.compile(r"\A> \[Reply to\].*\n(?:> .*\n)*")  # a webhook's stand-in for a reply


def is_conversation(message: discord.Message, own_id: int) -> bool:
    """Not an echo of our own, or a notice."""
    spoken = message.type in (discord.MessageType.default, discord.MessageType.reply)
    return spoken and message.author.id != own_id


def channel_from(channel: discord.abc.Snowflake) -> Channel:
    return Channel(str(channel.id), str(channel.parent_id) if isinstance(channel, discord.Thread) else None)


def roles_of(user: discord.abc.User) -> frozenset[str]:
    return frozenset(str(role.id) for role in (user.roles if isinstance(user, discord.Member) else ()))


def post_from(message: discord.Message, own_id: int) -> Post:
    return Post(
        message_from(message, own_id),
        _own_words(message, message.content),
        roles_of(message.author),
        "webhook" if message.webhook_id else "account",
        len(message.attachments),
    )


def message_from(message: discord.Message, own_id: int) -> Message:
    author, addressed = message.author, _is_addressed(message, own_id)
    proxied = message.webhook_id is not None and message.application_id in PROXY_APPLICATIONS
    return Message(
        channel=channel_from(message.channel),
        id=str(message.id),
        # All of a proxy's characters share one webhook.
        author=Author(f"{author.id}:{author.name}" if proxied else str(author.id), author.display_name),
        text=_text(message),
        time=message.created_at,
        addressed=addressed,
        answerable=addressed or bool(message.content) or not message.message_snapshots,
        is_bot=(author.bot or message.webhook_id is not None) and not proxied,
    )


def _text(message: discord.Message) -> str:
    answered = message.reference.resolved if message.reference else None
    parts = [
        f"[replying to {answered.author.display_name}]" if isinstance(answered, discord.Message) else "",
        _own_words(message, message.clean_content),
        *(f"[sticker: {sticker.name}]" for sticker in message.stickers),
        *(_forwarded(snapshot, message.guild) for snapshot in message.message_snapshots),
    ]
    text = _COMMAND.sub(r"\1", _EMOJI.sub(r"\1", "\n".join(filter(None, parts))))
    return _TIMESTAMP.sub(lambda at: f"{datetime.fromtimestamp(int(at[1]), UTC):%Y-%m-%d %H:%M} UTC", text)


def _own_words(message: discord.Message, text: str) -> str:
    return (_PROXY_QUOTE.sub("", text) if message.webhook_id else text).strip()


def _forwarded(snapshot: discord.MessageSnapshot, guild: discord.Guild | None) -> str:
    def name(mention: re.Match[str]) -> str:
        target = int(mention[2])
        found = guild and (guild.get_member(target) or guild.get_role(target) or guild.get_channel(target))
        return mention[1] + (found.name if found else "unknown")

    files = (f"[attachment: {file.filename}]" for file in snapshot.attachments)
    stickers = (f"[sticker: {sticker.name}]" for sticker in snapshot.stickers)
    return f"[forwarded: {' '.join([_MENTION.sub(name, snapshot.content), *stickers, *files]).strip()}]"


def _is_addressed(message: discord.Message, own_id: int) -> bool:
    answered = message.reference.resolved if message.reference else None
    return (
        message.guild is None
        or any(user.id == own_id for user in message.mentions)
        or any(role.tags and role.tags.bot_id == own_id for role in message.role_mentions)
        or (isinstance(answered, discord.Message) and answered.author.id == own_id)
    )
