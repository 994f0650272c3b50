"""`familiar doctor`: try each thing that the familiar needs, and say how to mend what fails."""

import asyncio
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

import discord

from flows.config.config import Config
from flows.config.environment import Environment, secret
from flows.config.home import Home
from flows.discord.calls import NEEDED as NEEDED_IN_CALLS
from flows.familiar import make_models
from flows.life import Life, live
from flows.persona import Persona
from flows.twitch.client import open_twitch
from flows.voice.rooms import require_extra
from operators.errors import FamiliarError
from operators.model import ChatMessage, Request, whole
from sinks.store.database import Database
from sources.discord.client import Gateway, lacking
from sources.discord.voice.libraries import check_davey, load_opus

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
    def of(self, subject: str) -> Iterator[None]:
        try:
            yield
        except FamiliarError as error:
            self.faults += 1
            print(f"FAIL  {subject}: {error}")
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
        with checkup.of("database"):
            await life.closing.enter_async_context(Database(home.database))
        if config:
            await _check_models(checkup, life, environment, config)
        await _check_voice(checkup, life, config)
        if config:
            await _check_twitch(checkup, life, environment, config)
        await _check_discord(checkup, life, environment, home)

    asyncio.run(live(main))
    if checkup.faults:
        raise FamiliarError(f"{checkup.faults} of the checks failed.")


async def _check_models(checkup: Checkup, life: Life, environment: Environment, config: Config) -> None:
    models = make_models(environment, config, life.scheduler, lambda _: None, starter_fallback=False)
    with checkup.of("model settings"):
        await life.closing.enter_async_context(models)
        await models.prepare(None)
        for slot in dict.fromkeys(("reply", *config.settings.llm)):
            with checkup.of(f"the {slot} model answers"):
                request = Request(slot, (ChatMessage("user", "Say OK."),), max_tokens=16)
                await life.scheduler.last(whole(models(request)))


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
    with checkup.of("the transcriber loads"):
        hearing = await Hearing.load(settings, secret, life.scheduler, lambda _: None)
        await hearing.aclose()
    with checkup.of("the synthesiser speaks"):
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
