"""discord.py's messages as ours."""

import discord

from operators.messages import Author, Channel, Message


def is_conversation(message: discord.Message) -> bool:
    """Written by a person: not an echo of our own, another bot, a webhook or a notice."""
    spoken = message.type in (discord.MessageType.default, discord.MessageType.reply)
    return spoken and not message.author.bot and message.webhook_id is None


def channel_from(channel: discord.abc.Snowflake) -> Channel:
    return Channel(str(channel.id), str(channel.parent_id) if isinstance(channel, discord.Thread) else None)


def message_from(message: discord.Message, own_id: int) -> Message:
    extras = [f"[attachment: {file.filename}]" for file in message.attachments]
    extras += [f"[sticker: {sticker.name}]" for sticker in message.stickers]
    return Message(
        channel=channel_from(message.channel),
        id=str(message.id),
        author=Author(str(message.author.id), message.author.display_name),
        text=" ".join([message.clean_content, *extras]).strip(),
        time=message.created_at,
        addressed=_is_addressed(message, own_id),
    )


def _is_addressed(message: discord.Message, own_id: int) -> bool:
    answered = message.reference.resolved if message.reference else None
    return (
        message.guild is None
        or any(user.id == own_id for user in message.mentions)
        or any(role.tags and role.tags.bot_id == own_id for role in message.role_mentions)
        or (isinstance(answered, discord.Message) and answered.author.id == own_id)
    )
