"""One account's subscriptions, kept up across reconnects, drops and revocations."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from reactivex.subject import BehaviorSubject

from operators.bridge import LoopScheduler
from sources.twitch import helix
from sources.twitch.account import Account
from sources.twitch.link import Frame, Link
from sources.twitch.recent import Recent
from sources.twitch.running import persist, together, wait_out, waits_s
from sources.twitch.topics import Topic
from sources.twitch.wire import Outage

REMEMBERED_FRAMES = 5000
DRAIN_S = 0.25  # for what was on its way over the old socket when the new one was welcomed

log = logging.getLogger("familiar")


class EventSub:
    def __init__(
        self,
        account: Account,
        channel_id: str,
        topics: Sequence[Topic],
        notify: Callable[[str, Mapping[str, Any]], None],
        scheduler: LoopScheduler,
    ) -> None:
        self.subscribed = BehaviorSubject(False)
        self._account, self._channel_id, self._notify, self._scheduler = (
            account,
            channel_id,
            notify,
            scheduler,
        )
        self._topics = {topic.type: topic for topic in topics}
        self._seen = Recent(REMEMBERED_FRAMES)
        self._owed: dict[str, Topic] = {}  # what the session has yet to subscribe to
        self._revoked = asyncio.Event()
        self._session_id = ""

    async def serve(self) -> None:
        """Ends only by SettingsError."""
        await persist(self._session)

    async def _session(self) -> None:
        link = await Link.open(self._account.wire, self._account.wire.eventsub_url)
        self._session_id, self._owed = link.session_id, dict(self._topics)
        try:
            await together(self._scheduler, lambda: self._follow(link), self._keep_subscribed)
        finally:
            self.subscribed.on_next(False)

    async def _keep_subscribed(self) -> None:
        waits = waits_s()
        while True:
            self._revoked.clear()
            while self._owed:
                topic = self._owed.pop(next(iter(self._owed)))
                try:
                    if refusal := await helix.subscribe(
                        self._account, topic, self._channel_id, self._session_id
                    ):
                        needs = f" It needs the scope {topic.scope}." if topic.scope else ""
                        log.warning("%s is off, as Twitch refused it (%s).%s", topic.type, refusal, needs)
                except Outage as outage:
                    self._owed[topic.type] = topic  # at the back, so that it holds up no other
                    await wait_out(outage, next(waits))
            self.subscribed.on_next(True)
            await self._revoked.wait()

    async def _follow(self, link: Link) -> None:
        """Read until the session is lost, moving to a new socket whenever Twitch asks."""
        try:
            while True:
                url = await self._read(link)
                old, link = link, await self._successor(link, url)
                self._session_id = link.session_id
                await old.aclose()
        finally:
            await link.aclose()

    async def _successor(self, old: Link, url: str) -> Link:
        draining = self._scheduler.spawn(self._drain(old))
        try:
            new = await Link.open(self._account.wire, url)
            await asyncio.wait([draining], timeout=DRAIN_S)
            return new
        finally:
            draining.cancel()

    async def _drain(self, link: Link) -> None:
        with suppress(Outage):
            while True:
                await self._read(link)

    async def _read(self, link: Link) -> str:
        """Handle frames until one names the socket to move to."""
        while True:
            frame = await link.receive()
            if url := frame.payload.session.reconnect_url:
                return url
            if frame.metadata.message_id not in self._seen:
                self._seen.add(frame.metadata.message_id)
                self._handle(frame)

    def _handle(self, frame: Frame) -> None:
        subscription = frame.payload.subscription
        if frame.metadata.message_type == "notification":
            self._notify(subscription.type, frame.payload.event)
        elif frame.metadata.message_type == "revocation" and (topic := self._topics.get(subscription.type)):
            log.warning("Twitch revoked %s (%s).", topic.type, subscription.status)
            if subscription.status == "authorization_revoked":  # asking again shows if the sign-in is dead
                self._owed[topic.type] = topic
                self._revoked.set()
