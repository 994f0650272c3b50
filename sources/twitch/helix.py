"""The three Helix calls that the familiar makes."""

from http import HTTPStatus

from pydantic import BaseModel, Field

from operators.errors import DeliveryError, SettingsError, UnconfirmedError
from sources.twitch.account import Account
from sources.twitch.topics import Topic
from sources.twitch.wire import Outage


class _User(BaseModel):
    id: str


class _Users(BaseModel):
    data: list[_User]


class _DropReason(BaseModel):
    code: str = "no reason given"
    message: str = ""


class _Receipt(BaseModel):
    message_id: str = ""
    is_sent: bool
    drop_reason: _DropReason | None = None


class _Receipts(BaseModel):
    data: list[_Receipt] = Field(min_length=1)


async def find_channel(account: Account, login: str) -> str:
    """The id of the channel with this name."""
    answer = await account.call("GET", "/users", params={"login": login})
    if answer.status == HTTPStatus.BAD_REQUEST or not (users := answer.read(_Users).data):
        raise SettingsError(f"Twitch has no channel called {login}. Mend [twitch] channel in character.toml.")
    return users[0].id


async def subscribe(account: Account, topic: Topic, channel_id: str, session_id: str) -> str | None:
    """Subscribe, or return Twitch's reason for refusing."""
    body = {
        "type": topic.type,
        "version": topic.version,
        "condition": topic.condition(channel_id, account.id),
        "transport": {"method": "websocket", "session_id": session_id},
    }
    answer = await account.call("POST", "/eventsub/subscriptions", json=body)
    return None if answer.ok or answer.status == HTTPStatus.CONFLICT else answer.complaint


async def send(account: Account, channel_id: str, text: str, reply_to: str | None) -> str:
    """Post once. DeliveryError means that it did not land; after an UnconfirmedError, nobody knows."""
    body = {"broadcaster_id": channel_id, "sender_id": account.id, "message": text}
    if reply_to:
        body["reply_parent_message_id"] = reply_to
    try:
        receipt = (await account.call("POST", "/chat/messages", json=body)).read(_Receipts).data[0]
    except (Outage, SettingsError) as error:
        in_doubt = isinstance(error, Outage) and error.maybe_done
        raise (UnconfirmedError if in_doubt else DeliveryError)(str(error)) from None
    if not receipt.is_sent:
        reason = receipt.drop_reason or _DropReason()
        raise DeliveryError(f"Twitch dropped the message ({reason.code}). {reason.message}".strip())
    return receipt.message_id
