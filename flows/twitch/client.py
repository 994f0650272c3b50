"""The Twitch client, put together from the environment and the familiar's sign-ins."""

import logging

from reactivex import Observable
from reactivex.subject import Subject

from flows.config.config import Config
from flows.config.environment import Environment
from flows.life import Life
from operators.bridge import LoopScheduler
from operators.errors import DeliveryError, SettingsError
from operators.twitch.events import StreamEvent
from sources.twitch import helix
from sources.twitch.account import Account
from sources.twitch.eventsub import EventSub
from sources.twitch.running import persist, together
from sources.twitch.speaker import Speaker
from sources.twitch.tokens import TokenFile
from sources.twitch.topics import BOT_SCOPES, CHANNEL_TOPICS, CHAT_TOPICS, WRITE_CHAT, Topic
from sources.twitch.translate import Translator
from sources.twitch.wire import Wire

log = logging.getLogger("familiar")


def open_wire(life: Life, environment: Environment) -> Wire:
    if not environment.twitch_client_id:
        raise SettingsError(
            "TWITCH_CLIENT_ID is not set. Register an application with the client type Public at"
            " https://dev.twitch.tv/console/apps, and put its id in .env as TWITCH_CLIENT_ID=..."
        )
    wire = Wire(
        environment.twitch_client_id,
        auth_url=environment.twitch_auth_url,
        api_url=environment.twitch_api_url,
        eventsub_url=environment.twitch_eventsub_url,
    )
    life.closing.push_async_callback(wire.aclose)
    return wire


async def open_twitch(life: Life, environment: Environment, config: Config) -> "Twitch":
    """Make the client without touching the network. `serve` connects it."""
    wire = open_wire(life, environment)
    broadcaster, bot = TokenFile(config.home.path, "broadcaster"), TokenFile(config.home.path, "bot")
    files = [file for file in (broadcaster, bot) if file.path.exists()]
    if not files:
        raise SettingsError(f"Nobody is signed in to Twitch. {broadcaster.remedy}")
    accounts = [Account(wire, file, life.scheduler) for file in files]
    for account in accounts:
        life.closing.push_async_callback(account.aclose)
    return Twitch(config, accounts[0], accounts[-1], life.scheduler)


class Twitch:
    """A channel's events, and the ChatLine into it. One account may be both `watcher` and `chatter`."""

    def __init__(self, config: Config, watcher: Account, chatter: Account, scheduler: LoopScheduler) -> None:
        self.channel = config.settings.twitch.channel or watcher.login
        self._config, self._watcher, self._chatter, self._scheduler = config, watcher, chatter, scheduler
        self._accounts = list(dict.fromkeys((chatter, watcher)))
        self._events: Subject[StreamEvent] = Subject()
        self.events: Observable[StreamEvent] = self._events
        self._speaker: Speaker | None = None
        self._health = "connecting"

    @property
    def is_privileged(self) -> bool:
        return self._speaker is not None and self._speaker.is_privileged

    def health(self) -> str:
        return self._health

    async def say(self, text: str, reply_to: str | None) -> str:
        if self._speaker is None:
            raise DeliveryError("Twitch is not connected yet.")
        return await self._speaker.say(text, reply_to)

    async def identify(self) -> str:
        """Validate each sign-in, and return the channel's id."""
        for account in self._accounts:
            await account.validate()
        return await helix.find_channel(self._chatter, self.channel)

    def shortfalls(self) -> list[str]:
        """What the sign-ins do not allow, once identified, and how to mend each."""
        needs = [(self._chatter, "Sending chat", WRITE_CHAT)]
        needs += [(account, topic.type, topic.scope) for account, topic in self._wanted() if topic.scope]
        broadcaster = TokenFile(self._config.home.path, "broadcaster")
        return [
            f"{what} is off: {account.login} has not granted the scope {scope}."
            f" {(account.file if scope in BOT_SCOPES else broadcaster).remedy}"
            for account, what, scope in needs
            if scope not in account.scopes
        ]

    async def serve(self) -> None:
        """Run until cancelled. Outages are waited out; a FamiliarError needs the operator."""
        try:
            channel_id = await persist(self.identify)
            for shortfall in self.shortfalls():
                log.warning("%s", shortfall)
            sockets = self._sockets(channel_id)
            for socket in sockets:
                socket.subscribed.subscribe(lambda _: self._report(all(s.subscribed.value for s in sockets)))
            validators = [account.keep_valid for account in self._accounts]
            await together(self._scheduler, *validators, *(socket.serve for socket in sockets))
        finally:
            self._health = "stopped"

    def _wanted(self) -> list[tuple[Account, Topic]]:
        switches = self._config.settings.twitch.events
        chat = [(self._chatter, topic) for topic in CHAT_TOPICS]
        return chat + [(self._watcher, topic) for topic in CHANNEL_TOPICS if topic.is_wanted(switches)]

    def _sockets(self, channel_id: str) -> list[EventSub]:
        """One for each account that has something to hear, since Twitch lets none be shared."""
        translator = Translator(
            self._chatter,
            channel_id,
            lambda: self._config.settings.twitch,
            self._events.on_next,
            self._scheduler,
        )
        self._speaker = translator.speaker
        allowed: dict[Account, list[Topic]] = {}
        for account, topic in self._wanted():
            if topic.scope is None or topic.scope in account.scopes:
                allowed.setdefault(account, []).append(topic)
        return [
            EventSub(account, channel_id, topics, translator.notify, self._scheduler)
            for account, topics in allowed.items()
        ]

    def _report(self, subscribed: bool) -> None:
        if subscribed and self._health in ("connecting", "reconnecting"):
            self._health = "connected"
            log.info("%s is on Twitch, in #%s as %s.", self._config.name, self.channel, self._chatter.login)
        elif not subscribed and self._health == "connected":
            self._health = "reconnecting"
