"""What can be subscribed to, and what each subscription needs."""

from dataclasses import dataclass

from operators.twitch.events import Kind
from operators.twitch.settings import Events

READ_CHAT, WRITE_CHAT = "user:read:chat", "user:write:chat"


@dataclass(frozen=True, slots=True)
class Topic:
    type: str
    scope: str | None = None
    kinds: tuple[Kind, ...] = ()  # the switches that want it; with none, it is always wanted
    version: str = "1"
    channel_key: str = "broadcaster_user_id"
    account_key: str | None = None

    def is_wanted(self, events: Events) -> bool:
        return not self.kinds or any(getattr(events, kind) for kind in self.kinds)

    def condition(self, channel_id: str, account_id: str) -> dict[str, str]:
        return {self.channel_key: channel_id} | ({self.account_key: account_id} if self.account_key else {})


CHAT_TOPICS = tuple(
    Topic(f"channel.chat.{name}", READ_CHAT, account_key="user_id")
    for name in ("message_delete", "clear_user_messages", "clear", "message")  # no chat before its moderation
)
CHANNEL_TOPICS = (
    Topic("channel.follow", "moderator:read:followers", ("follow",), "2", account_key="moderator_user_id"),
    Topic("channel.subscribe", "channel:read:subscriptions", ("sub",)),
    Topic("channel.subscription.message", "channel:read:subscriptions", ("resub",)),
    Topic("channel.subscription.gift", "channel:read:subscriptions", ("gift",)),
    Topic("channel.cheer", "bits:read", ("cheer",)),
    Topic("channel.raid", None, ("raid",), channel_key="to_broadcaster_user_id"),
    Topic("channel.channel_points_custom_reward_redemption.add", "channel:read:redemptions", ("redemption",)),
    Topic("channel.ad_break.begin", "channel:read:ads", ("ad_start", "ad_end")),
    Topic("stream.online", None, ("online",)),
    Topic("stream.offline", None, ("offline",)),
)
BOT_SCOPES = (READ_CHAT, WRITE_CHAT)
BROADCASTER_SCOPES = (*BOT_SCOPES, *sorted({topic.scope for topic in CHANNEL_TOPICS if topic.scope}))
