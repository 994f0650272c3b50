"""The account that the familiar chats as: what it sends, and which of chat's messages are its own."""

import re
from collections import deque
from collections.abc import Callable

from operators.errors import DeliveryError
from sources.twitch import helix
from sources.twitch.account import Account
from sources.twitch.notices import ChatMessage
from sources.twitch.recent import Recent

REMEMBERED_MESSAGES = 2000
REMEMBERED_DOUBTS = 20
MAX_HELD = 100


class Speaker:
    def __init__(self, account: Account, channel_id: str, hear: Callable[[ChatMessage, bool], None]) -> None:
        """`hear` gets every message that is not ours, and whether it addresses us."""
        self._account, self._channel_id, self._hear = account, channel_id, hear
        self._is_broadcaster = account.id == channel_id
        self.is_privileged = self._is_broadcaster
        self._mention = re.compile(rf"(?<!\w)@{re.escape(account.login)}\b", re.IGNORECASE)
        self._sent = Recent(REMEMBERED_MESSAGES)
        self._sending = 0
        self._held: deque[ChatMessage] = deque(maxlen=MAX_HELD)  # until a receipt tells which are echoes
        self._unconfirmed: deque[list[str]] = deque(maxlen=REMEMBERED_DOUBTS)  # words sent with no receipt

    async def say(self, text: str, reply_to: str | None) -> str:
        self._sending += 1
        try:
            message_id = await helix.send(self._account, self._channel_id, text, reply_to)
            self._sent.add(message_id)
            return message_id
        except BaseException as error:
            if not isinstance(error, DeliveryError):
                self._unconfirmed.append(text.split())
            raise
        finally:
            self._sending -= 1
            while self._held and not self._sending:
                self.sift(self._held.popleft())

    def sift(self, message: ChatMessage) -> None:
        if message.chatter_user_id != self._account.id:
            self._hear(message, self._is_addressed(message))
        elif not self._is_broadcaster:
            self.is_privileged = message.is_moderator or message.wears("vip")
        elif self._sending and not message.text.startswith("!"):  # a command is never ours, and cannot wait
            self._held.append(message)
        elif not self._is_echo(message):
            self._hear(message, self._is_addressed(message))

    def _is_echo(self, message: ChatMessage) -> bool:
        words = message.text.split()
        for said in (words, words[1:]):  # Twitch puts a mention in front of a reply
            if message.message_id not in self._sent and said in self._unconfirmed:
                self._unconfirmed.remove(said)
                self._sent.add(message.message_id)
        return message.message_id in self._sent

    def _is_addressed(self, message: ChatMessage) -> bool:
        if self._is_broadcaster:
            return message.parent_message_id in self._sent
        return message.parent_user_id == self._account.id or bool(self._mention.search(message.text))
