"""Tell when a link is over, and whether another should be made."""

from dataclasses import dataclass

import discord

from sources.discord.voice.link import Link

_REMOVED = "it was disconnected, or the channel was deleted"
_FINAL_CLOSES = {
    4014: _REMOVED,
    4017: "Discord requires end-to-end encryption that this installation lacks",
    4021: "Discord is limiting how often it may connect",
    4022: "Discord ended the call",
}


@dataclass(frozen=True, slots=True)
class Patience:
    connect_s: float = 15.0
    heartbeat_s: float = 12.0  # one is answered every five
    group_s: float = 12.0
    deaf_s: float = 3.0
    news_s: float = 2.0  # a move closes the socket as a removal does, and the gateway says which it was
    empty_s: float = 3.0
    rejoin_delays_s: tuple[float, ...] = (0, 1, 2, 4, 8)
    steady_s: float = 60.0  # after this long on one link, the delays start over


@dataclass(frozen=True, slots=True)
class Ending:
    reason: str
    rejoin: bool = False
    moved_to: int | None = None

    @classmethod
    def of(cls, error: Exception) -> "Ending":
        if not isinstance(error, discord.ConnectionClosed):
            return cls(f"the voice connection failed with {error!r}", rejoin=True)
        reason = _FINAL_CLOSES.get(error.code, "the voice socket closed")
        return cls(f"{reason} (code {error.code})", rejoin=error.code not in _FINAL_CLOSES)


class Watchdog:
    def __init__(self, link: Link, channel_id: int, patience: Patience) -> None:
        self._link = link
        self._channel_id = channel_id
        self._patience = patience
        self._open_at = self._audible_at = link.loop.time()

    def check(self, now: float) -> Ending | None:
        link, patience = self._link, self._patience
        if link.left.is_set():
            return Ending(_REMOVED)
        if link.channel_id != self._channel_id:
            return Ending("it was moved", moved_to=link.channel_id)
        if link.has_new_server or link not in link.client.voice_clients:
            return Ending("Discord changed the voice server or the session", rejoin=True)
        if link.failure:
            ending = Ending.of(link.failure)
            return ending if ending.rejoin or now - self._open_at > patience.news_s else None
        self._open_at = now
        if link.can_send:
            self._audible_at = now
        if now - link.acknowledged_at > patience.heartbeat_s:
            return Ending("the voice server stopped answering", rejoin=True)
        if now - self._audible_at > patience.group_s:
            return Ending("the encrypted group did not form", rejoin=True)
        if link.receiver.deaf_s > patience.deaf_s:
            return Ending("speech arrives but cannot be decrypted", rejoin=True)
        return None
