"""From EventSub's notifications to stream events, with each happening told once."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError
from reactivex import abc
from reactivex.disposable import SerialDisposable

from operators.twitch.events import Chat, Happening, Kind, Removed, StreamEvent
from operators.twitch.settings import TwitchSettings
from sources.twitch.account import Account
from sources.twitch.notices import ANONYMOUS_CHEERER, AdBreak, ChatMessage, Deed, Deletion, Removal, author_id
from sources.twitch.speaker import Speaker
from sources.twitch.topics import CHANNEL_TOPICS
from sources.twitch.twins import Twins

CHAT_WAIT_S = 3.0  # for the cheer or redemption that a chat message belongs to
DEED_WAIT_S = 1.0  # for the chat message of a cheer or redemption
SUB_WAIT_S = 2.0  # for the resub message of a returning subscriber

_KINDS = {topic.type: topic.kinds[0] for topic in CHANNEL_TOPICS}

log = logging.getLogger("familiar")


class Translator:
    def __init__(
        self,
        chatter: Account,
        channel_id: str,
        settings: Callable[[], TwitchSettings],
        emit: Callable[[StreamEvent], None],
        scheduler: abc.SchedulerBase,
    ) -> None:
        self.speaker = Speaker(chatter, channel_id, self._chat)
        self._channel_id, self._settings, self._emit, self._scheduler = channel_id, settings, emit, scheduler
        self._twins = Twins(emit, scheduler)
        self._ad_timer = SerialDisposable()

    def notify(self, topic: str, event: Mapping[str, Any]) -> None:
        try:
            self._translate(topic, event)
        except ValidationError:
            log.warning("Skipped a malformed %s from Twitch.", topic)

    def _translate(self, topic: str, event: Mapping[str, Any]) -> None:
        match topic, _KINDS.get(topic):
            case "channel.chat.message", _:
                message = ChatMessage.model_validate(event)
                if message.source_broadcaster_user_id in (None, self._channel_id):
                    self.speaker.sift(message)
            case "channel.chat.message_delete", _:
                deletion = Deletion.model_validate(event)
                self._twins.hurry(deletion.target_user_id and author_id(deletion.target_user_id))
                self._emit(Removed(message_id=deletion.message_id))
            case "channel.chat.clear_user_messages", _:
                viewer = author_id(Removal.model_validate(event).target_user_id)
                self._twins.hurry(viewer)
                self._emit(Removed(author_id=viewer))
            case "channel.chat.clear", _:
                self._twins.hurry(None)
                self._emit(Removed())
            case _, "ad_start":
                self._ad(AdBreak.model_validate(event).duration_seconds)
            case _, "online" | "offline" as kind:
                self._emit(Happening(kind=kind))
            case _, kind if kind:
                self._deed(kind, Deed.model_validate(event))

    def _chat(self, message: ChatMessage, addressed: bool) -> None:
        chat = Chat(
            id=message.message_id,
            author=message.author,
            login=message.chatter_user_login,
            text=message.text,
            is_moderator=message.is_moderator or message.chatter_user_id == self._channel_id,
            addressed=addressed,
        )
        settings, reward_id = self._settings(), message.channel_points_custom_reward_id
        if message.bits and settings.events.cheer:
            cheerer = None if chat.login == ANONYMOUS_CHEERER else chat.author.id
            self._twins.offer(("cheer", cheerer, message.bits), chat, CHAT_WAIT_S)
        elif reward_id and settings.events.redemption and settings.redemptions:
            self._twins.offer(("redemption", chat.author.id, reward_id), chat, CHAT_WAIT_S)
        else:
            self._emit(chat)

    def _deed(self, kind: Kind, deed: Deed) -> None:
        author, text = deed.author, deed.text or ""
        happening = Happening(kind=kind, author=author, amount=deed.amount, title=deed.title, text=text)
        who = author.id if author else None
        match kind:
            case "sub" if deed.is_gift:
                pass  # the gift itself is told
            case "sub" | "resub":
                self._twins.offer(("sub", who), happening, SUB_WAIT_S if kind == "sub" else 0)
            case "cheer":
                self._twins.offer((kind, who, deed.amount), happening, DEED_WAIT_S)
            case "redemption" if not self._is_chosen(deed.title):
                pass
            case "redemption" if text:
                self._twins.offer((kind, who, deed.reward_id), happening, DEED_WAIT_S)
            case _:
                self._emit(happening)

    def _is_chosen(self, title: str) -> bool:
        return title.strip().casefold() in map(str.casefold, self._settings().redemptions)

    def _ad(self, duration_s: int) -> None:
        """Twitch never says that a break is over."""
        self._emit(Happening(kind="ad_start", amount=duration_s))
        end = Happening(kind="ad_end", amount=duration_s)
        self._ad_timer.disposable = self._scheduler.schedule_relative(duration_s, lambda *_: self._emit(end))
