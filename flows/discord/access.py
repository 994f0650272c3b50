"""Who may spend the operator's money."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import discord

from flows.config.config import Config
from flows.discord.replies import Refusal
from operators.messages import Channel
from operators.room.admission import Post
from sources.discord.messages import roles_of


def admits_user(config: Config, channel: Channel, user: discord.abc.User) -> bool:
    return config.in_force(channel).access.admits_person(channel, str(user.id), roles_of(user))


@dataclass(frozen=True, slots=True)
class Access:
    config: Config
    owner_ids: Callable[[], Collection[str]]

    def is_operator(self, user_id: str) -> bool:
        return user_id in self.owner_ids() or user_id in self.config.settings.operators

    def listens(self, channel: Channel, author_id: str, direct: bool) -> bool:
        if self.config.has_file(channel):
            return self.config.is_summoned(channel)
        return direct and (self.config.settings.open_dms or self.is_operator(author_id))

    def admits(self, post: Post) -> bool:
        return self.config.in_force(post.message.channel).access.admits(post)

    def check(self, channel: Channel, user: discord.abc.User) -> None:
        """Refuse a command from someone whom the `[access]` lists keep from being heard in the channel."""
        if not admits_user(self.config, channel, user):
            raise Refusal(f"{self.config.name} is set not to listen to you there.")

    def is_admitted(self, guild: discord.Guild) -> bool:
        """Whether an operator has ever summoned the familiar in this server."""
        channels = (*guild.channels, *guild.threads)
        return any(self.config.home.channel_file(str(channel.id)).exists() for channel in channels)
