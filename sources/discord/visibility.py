"""Which channels every member of a server can read."""

import discord

from operators.messages import Channel
from sources.discord.messages import channel_from


def publicity(guild: discord.Guild) -> dict[Channel, bool]:
    """Each channel and open thread, and whether it is public. A thread's parent must be so too."""
    channels = {channel_from(channel): _is_public(channel) for channel in guild.channels}
    return channels | {channel_from(thread): not thread.is_private() for thread in guild.threads}


def _is_public(channel: discord.abc.GuildChannel) -> bool:
    """Open to @everyone, not age-restricted, and with no role or member shut out."""
    needed = ["view_channel", "read_message_history"]
    if isinstance(channel, discord.VoiceChannel | discord.StageChannel):
        needed.append("connect")
    everyone = channel.permissions_for(channel.guild.default_role)
    denials = [overwrite.pair()[1] for overwrite in channel.overwrites.values()]
    return not getattr(channel, "nsfw", False) and all(
        getattr(everyone, name) and not any(getattr(denied, name) for denied in denials) for name in needed
    )
