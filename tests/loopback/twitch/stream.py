"""What can happen on the stream. Each act emits every event that Twitch sends for it."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from tests.loopback.twitch.auth import Account, new_id
from tests.loopback.twitch.eventsub import EventSub, Json, now

TIER = "1000"
NOTICES = ("sub", "resub", "sub_gift", "community_sub_gift", "raid", "announcement")
ANONYMOUS_GIFTER, ANONYMOUS_CHEERER = Account("AnAnonymousGifter"), Account("AnAnonymousCheerer")


def person(prefix: str, account: Account | None) -> Json:
    return {f"{prefix}_{key}": account and getattr(account, key) for key in ("id", "login", "name")}


class Stream:
    def __init__(self) -> None:
        self.broadcaster, self.bot = Account("Streamer"), Account("RavenBot")
        self.accounts = {account.login: account for account in (self.broadcaster, self.bot)}
        self.moderators: set[Account] = set()
        self.vips: set[Account] = set()
        self.is_live = True
        self.eventsub = EventSub(self.broadcaster, self.moderators)
        self.messages: dict[str, tuple[Account, str]] = {}

    def badges(self, account: Account) -> list[Json]:
        roles = {"broadcaster": {self.broadcaster}, "moderator": self.moderators, "vip": self.vips}
        return [
            {"set_id": role, "id": "1", "info": ""} for role, holders in roles.items() if account in holders
        ]

    def chat(self, author: Account, text: str, reply_to: str | None = None, **fields: Any) -> str:
        """Return the message's id. `fields` replace those of the event."""
        reply = None
        if reply_to:
            parent, body = self.messages[reply_to]
            text = f"@{parent.name} {text}"
            reply = {
                "parent_message_id": reply_to,
                "parent_message_body": body,
                "thread_message_id": reply_to,
            }
            reply |= person("parent_user", parent) | person("thread_user", parent)
        plain = {
            "message_type": "text",
            "reply": reply,
            "cheer": None,
            "channel_points_custom_reward_id": None,
        }
        event = self._message(author, text) | plain | fields
        self._emit("channel.chat.message", **event)
        return str(event["message_id"])

    def delete(self, message_id: str) -> None:
        author, _ = self.messages[message_id]
        self._emit("channel.chat.message_delete", message_id=message_id, **person("target_user", author))

    def ban(self, viewer: Account) -> None:
        """A timeout looks the same."""
        self._emit("channel.chat.clear_user_messages", **person("target_user", viewer))

    def clear(self) -> None:
        self._emit("channel.chat.clear")

    def follow(self, viewer: Account) -> None:
        self._emit("channel.follow", followed_at=now(), **person("user", viewer))

    def sub(self, viewer: Account) -> None:
        self._subscribe(viewer)
        self._notice(viewer, "sub", sub_tier=TIER, is_prime=False, duration_months=1)

    def resub(self, viewer: Account, months: int, text: str = "", lapsed: bool = False) -> None:
        if lapsed:
            self._subscribe(viewer)
        terms = {"cumulative_months": months, "streak_months": None, "duration_months": 1}
        message = {"text": text, "emotes": None}
        self._emit(
            "channel.subscription.message", tier=TIER, message=message, **terms, **person("user", viewer)
        )
        self._notice(viewer, "resub", text, sub_tier=TIER, is_prime=False, is_gift=False, **terms)

    def gift(self, gifter: Account | None, recipients: Sequence[Account], community: bool = True) -> None:
        """None gives anonymously. Without `community`, the gifter chose the recipient."""
        self.announce_gift(gifter, recipients, community)()

    def announce_gift(
        self, gifter: Account | None, recipients: Sequence[Account], community: bool = True
    ) -> Callable[[], None]:
        """Emit the gifter's events, and return a function that emits the recipients'."""
        size = {"total": len(recipients), "cumulative_total": None}
        self._emit(
            "channel.subscription.gift", tier=TIER, is_anonymous=not gifter, **size, **person("user", gifter)
        )
        chatter, batch = gifter or ANONYMOUS_GIFTER, new_id() if community else None
        if community:
            self._notice(chatter, "community_sub_gift", id=batch, sub_tier=TIER, **size)
        terms = {"sub_tier": TIER, "duration_months": 1, "cumulative_total": None, "community_gift_id": batch}

        def hand_out() -> None:
            for recipient in recipients:
                self._subscribe(recipient, is_gift=True)
                self._notice(chatter, "sub_gift", **terms, **person("recipient_user", recipient))

        return hand_out

    def cheer(self, viewer: Account | None, bits: int, text: str = "") -> str:
        """Return the id of its chat message. None cheers anonymously."""
        text = f"Cheer{bits} {text}".strip()
        self._emit(
            "channel.cheer", bits=bits, message=text, is_anonymous=not viewer, **person("user", viewer)
        )
        return self.chat(viewer or ANONYMOUS_CHEERER, text, cheer={"bits": bits})

    def raid(self, raider: Account, viewers: int) -> None:
        ends = person("from_broadcaster_user", raider) | person("to_broadcaster_user", self.broadcaster)
        self.eventsub.emit("channel.raid", ends | {"viewers": viewers})
        self._notice(raider, "raid", viewer_count=viewers, profile_image_url="", **person("user", raider))

    def redeem(self, viewer: Account, title: str, text: str = "") -> None:
        reward = {"id": f"reward-{title}", "title": title, "cost": 500, "prompt": ""}
        event = {
            "id": new_id(),
            "user_input": text,
            "status": "unfulfilled",
            "reward": reward,
            "redeemed_at": now(),
        }
        self._emit("channel.channel_points_custom_reward_redemption.add", **event, **person("user", viewer))
        if text:
            self.chat(viewer, text, channel_points_custom_reward_id=reward["id"])

    def ad_break(self, seconds: int | str) -> None:
        event = {"duration_seconds": seconds, "is_automatic": False, "started_at": now()}
        self._emit("channel.ad_break.begin", **event, **person("requester_user", self.broadcaster))

    def go_online(self) -> None:
        self.is_live = True
        self._emit("stream.online", id=new_id(), type="live", started_at=now())

    def go_offline(self) -> None:
        self.is_live = False
        self._emit("stream.offline")

    def _emit(self, kind: str, /, **event: Any) -> None:
        self.eventsub.emit(kind, person("broadcaster_user", self.broadcaster) | event)

    def _subscribe(self, viewer: Account, is_gift: bool = False) -> None:
        self._emit("channel.subscribe", tier=TIER, is_gift=is_gift, **person("user", viewer))

    def _notice(self, chatter: Account, kind: str, text: str = "", /, **details: Any) -> None:
        event = self._message(chatter, text) | dict.fromkeys(NOTICES) | {"notice_type": kind, kind: details}
        event |= {
            "chatter_is_anonymous": chatter == ANONYMOUS_GIFTER,
            "system_message": f"{chatter.name}: {kind}",
        }
        self._emit("channel.chat.notification", **event)

    def _message(self, author: Account, text: str) -> Json:
        message_id = new_id()
        self.accounts[author.login] = author
        self.messages[message_id] = author, text
        fragments = [self._fragment(part) for part in re.split(r"(@\w+|^Cheer\d+)", text) if part]
        return {
            "message_id": message_id,
            "message": {"text": text, "fragments": fragments},
            "badges": self.badges(author),
            "color": "",
            "source_message_id": None,
            "source_badges": None,
            **person("chatter_user", author),
            **person("source_broadcaster_user", None),
        }

    def _fragment(self, text: str) -> Json:
        plain = {"type": "text", "text": text, "cheermote": None, "emote": None, "mention": None}
        if text.startswith("@") and (mentioned := self.accounts.get(text[1:].lower())):
            return plain | {"type": "mention", "mention": person("user", mentioned)}
        if bits := re.fullmatch(r"Cheer(\d+)", text):
            return plain | {
                "type": "cheermote",
                "cheermote": {"prefix": "cheer", "bits": int(bits[1]), "tier": 1},
            }
        return plain
