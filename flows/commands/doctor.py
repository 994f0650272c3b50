"""`familiar doctor`: try each thing that the familiar needs, and say how to mend what fails."""

import asyncio
import socket
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import discord

from flows.config.config import Config
from flows.config.environment import Environment, secret
from flows.config.home import Home
from flows.discord.calls import NEEDED as NEEDED_IN_CALLS
from flows.extensions import check as check_extensions
from flows.familiar import make_models
from flows.life import Life, live
from flows.persona import Persona
from flows.twitch.client import open_twitch
from flows.voice.rooms import require_extra
from operators.cost.fallback import FALLBACK
from operators.errors import FamiliarError
from operators.model import ChatMessage, Request, whole
from sinks.dashboard.server import LOOPBACK
from sinks.store.database import Database
from sources.discord.client import Gateway, lacking
from sources.discord.voice.libraries import check_davey, load_opus
from sources.embeddings import LocalEmbedder

EMBEDDER_S = 60.0  # its first load includes a download

_MEND_VOICE = "Check the engine, model and key under [voice]. A local model needs the network once."
_NEEDED = (
    "view_channel",
    "send_messages",
    "send_messages_in_threads",
    "read_message_history",
    "add_reactions",
)


class Checkup:
    def __init__(self) -> None:
        self.faults = 0

    @contextmanager
    def of(self, subject: str, mend: str = "") -> Iterator[None]:
        """`mend` is advice for a check whose errors may come without any."""
        try:
            yield
        except (FamiliarError, OSError) as error:
            self.faults += 1
            print(f"FAIL  {subject}: {error}" + (mend and f"\n      {mend}"))
        else:
            print(f"ok    {subject}")


def doctor(_: Namespace) -> None:
    environment = Environment.load()
    home = Home.find(environment).require()
    checkup = Checkup()

    async def main(life: Life) -> None:
        config = None
        with checkup.of(f"settings in {home.path}"):
            config = Config(home)
            Persona(config)
        with checkup.of("database", "Check the disk's free space and the file's owner, or restore a backup."):
            await life.closing.enter_async_context(Database(home.database))
        if config:
            with checkup.of("extensions", "Mend the function, or its name under [flow]."):
                check_extensions(config)
            await _check_models(checkup, life, environment, config)
            await _check_embeddings(life, config)
            _check_dashboard(config)
        await _check_voice(checkup, life, config)
        if config:
            await _check_twitch(checkup, life, environment, config)
        await _check_discord(checkup, life, environment, home)

    asyncio.run(live(main))
    if checkup.faults:
        raise FamiliarError(f"{checkup.faults} of the checks failed.")


async def _check_models(checkup: Checkup, life: Life, environment: Environment, config: Config) -> None:
    models = make_models(environment, config, life.scheduler, lambda _: None, starter_fallback=False)
    with checkup.of("model settings", "Check LLM_BASE_URL, LLM_MODEL and the [llm] tables."):
        await life.closing.enter_async_context(models)
        await models.prepare(None)
        slots = list(dict.fromkeys(("reply", *config.settings.llm)))
        for slot in (*slots, *(each + FALLBACK for each in slots if models.has_fallback(each))):
            mend = f"It is set by [llm.{slot}], or else by LLM_BASE_URL, LLM_MODEL and LLM_API_KEY."
            with checkup.of(f"the {slot} model answers", mend):
                request = Request(slot, (ChatMessage("user", "Say OK."),), max_tokens=16)
                await life.scheduler.last(whole(models(request)))


async def _check_embeddings(life: Life, config: Config) -> None:
    if not config.settings.memory.embeddings:
        print("skip  embedding model: set embeddings = true under [memory] to search by meaning too")
        return
    embedder, vector = LocalEmbedder(), None
    life.background(embedder.serve())
    with suppress(TimeoutError):
        async with asyncio.timeout(EMBEDDER_S):
            await embedder.settled()
            vector = await embedder.embed("Hello.")
    if vector is None:
        print("warn  embedding model: it did not load, so memory is searched by keyword alone.")
        print(
            f"      Let it fetch {embedder.model} from Hugging Face, or set embeddings = false under [memory]."
        )
    else:
        print("ok    embedding model")


def _check_dashboard(config: Config) -> None:
    settings = config.settings.dashboard
    if not settings.enabled:
        print("skip  dashboard: set enabled = true under [dashboard] to have it served")
        return
    try:
        socket.create_server((LOOPBACK, settings.port)).close()
    except OSError:
        print(f"warn  dashboard: port {settings.port} is taken or not allowed.")
        print("      Unless this familiar is running now, set another port under [dashboard].")
    else:
        print(f"ok    dashboard, on port {settings.port}")


async def _check_voice(checkup: Checkup, life: Life, config: Config | None) -> None:
    try:
        require_extra()
    except FamiliarError as error:
        print(f"skip  calls: {error}")
        return
    with checkup.of("davey, for the encryption of calls"):
        check_davey()
    with checkup.of("libopus, for the audio of calls"):
        load_opus()
    if config and "voice" in config.settings.model_fields_set:
        await _check_engines(checkup, life, config)
    else:
        print("skip  voice engines: add a [voice] table to character.toml to have them fetched and tried")


async def _check_engines(checkup: Checkup, life: Life, config: Config) -> None:
    from sources.voice.hearing.ear import Hearing  # both need the voice extra
    from sources.voice.speaking.load import load_synthesiser

    settings = config.settings.voice
    with checkup.of("the transcriber loads", _MEND_VOICE):
        hearing = await Hearing.load(settings, secret, life.scheduler, lambda _: None)
        await hearing.aclose()
    with checkup.of("the synthesiser speaks", _MEND_VOICE):
        async with load_synthesiser(settings, settings.language, secret) as synthesiser:
            await synthesiser.synthesise("Hello.")


async def _check_twitch(checkup: Checkup, life: Life, environment: Environment, config: Config) -> None:
    if not (channel := config.settings.twitch.channel):
        print("skip  Twitch: [twitch] channel is not set; `familiar twitch login` sets it")
        return
    shortfalls = None
    with checkup.of(f"Twitch sign-in, for the channel {channel}"):
        twitch = await open_twitch(life, environment, config)
        await twitch.identify()
        shortfalls = twitch.shortfalls()
    if shortfalls is not None:
        with checkup.of("Twitch scopes"):
            if shortfalls:
                raise FamiliarError("\n      ".join(shortfalls))


async def _check_discord(checkup: Checkup, life: Life, environment: Environment, home: Home) -> None:
    if environment.discord_token is None:
        print("skip  Discord: DISCORD_TOKEN is not set, so the familiar will not be there")
        return
    gateway = Gateway(lambda *_: False)
    life.closing.push_async_callback(gateway.close)
    with checkup.of("Discord token"):
        await gateway.sign_in(environment.require_discord_token())
    if gateway.user is None:
        return
    print(f"      invite link: {gateway.invite_link}")
    faults = checkup.faults
    with checkup.of("Message Content Intent"):
        gateway.check_intent()
    if checkup.faults > faults:
        return
    life.serve(gateway.listen())
    await gateway.wait_until_ready()
    for path in sorted(home.channels.glob("[0-9]*.toml")):
        with checkup.of(f"permissions in channel {path.stem}"):
            await _check_channel(gateway, path.stem)


async def _check_channel(gateway: Gateway, channel_id: str) -> None:
    try:
        channel = gateway.get_channel(int(channel_id)) or await gateway.fetch_channel(int(channel_id))
    except (discord.HTTPException, ValueError):
        raise FamiliarError(
            "The bot cannot see it. Invite the bot there, or delete the channel's file."
        ) from None
    needed = NEEDED_IN_CALLS if isinstance(channel, discord.VoiceChannel) else _NEEDED
    if isinstance(channel, discord.abc.GuildChannel | discord.Thread) and (
        missing := lacking(channel, needed)
    ):
        raise FamiliarError(f"In #{channel.name}'s settings, give the bot: {missing}.")
