"""`/undo`, `/reroll` and `/familiar new-scene`: people steer the conversation, without the model."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import aiohttp
import discord
from discord import app_commands

from flows.discord.access import Access
from flows.discord.familiar_commands import FamiliarCommands
from flows.discord.replies import Commands, Refusal, tell
from flows.familiar import Familiar
from operators.errors import DeliveryError, UnconfirmedError
from operators.events import Ended, Event, Triggered
from operators.messages import Channel, Deleted, Hush, Interrupt, Line, Message
from operators.ports import Editor
from operators.turn.state import MAX_IMAGES
from sinks.outbox import SEND_TIMEOUT_S
from sinks.store.scenes import Reply, SceneStore
from sources.discord.attachments import IMAGE_NOTE, with_attachments
from sources.discord.messages import channel_from

RECHECK_S = 0.05


def add_scene_commands(
    commands: Commands, group: FamiliarCommands, access: Access, familiar: Familiar, platform: Editor
) -> None:
    scenes = SceneStore(familiar.services.memory.history.database)
    rewinder = _Rewinder(access, familiar, platform, scenes)
    familiar.life.subscribe(familiar.events.do_action(rewinder.notice))

    @commands.command(description="Take back the familiar's last reply")
    async def undo(interaction: discord.Interaction) -> None:
        await rewinder.rewind(interaction, again=False)
        await tell(interaction, "The last reply is gone, from here and from memory.")

    @commands.command(description="Replace the familiar's last reply with a new one")
    @app_commands.checks.cooldown(5, 10)
    async def reroll(interaction: discord.Interaction) -> None:
        await rewinder.rewind(interaction, again=True)
        await tell(interaction, "The last reply is gone, and another has been asked for.")

    @group.command(name="new-scene", description="Start afresh here; what came before can still be recalled")
    async def new_scene(interaction: discord.Interaction) -> None:
        channel = group.summoned_channel(interaction)
        familiar.inputs.on_next(Hush(channel))
        await scenes.begin(channel.id)
        await tell(interaction, "A new scene begins here.")


class _Rewinder:
    def __init__(self, access: Access, familiar: Familiar, platform: Editor, scenes: SceneStore) -> None:
        self._config, self._enter = access.config, familiar.inputs.on_next
        self._access, self._platform, self._scenes, self._desk = access, platform, scenes, familiar.desk
        self._under_way: dict[str, Triggered] = {}  # answers to an address, by channel
        self._rewinding: set[str] = set()

    def notice(self, event: Event) -> None:
        if isinstance(event, Triggered) and event.reason == "address":
            self._under_way[event.channel_id] = event
        elif isinstance(event, Ended):
            self._under_way.pop(event.channel_id, None)

    async def rewind(self, interaction: discord.Interaction, *, again: bool) -> None:
        channel = self._channel(interaction)
        self._access.check(channel, interaction.user)
        if again and (self._desk.muted or self._config.in_force(channel).paused):
            raise Refusal(f"{self._config.name} is paused here.")
        if channel.id in self._rewinding:
            raise Refusal("A reply is being taken back already.")
        self._rewinding.add(channel.id)
        try:
            await interaction.response.defer(ephemeral=True)
            turn_id, messages = await self._choose(interaction, channel, again=again)
            await self._take_back(channel, turn_id)
            if again:
                await self._ask_again(interaction, channel, messages)
        finally:
            self._rewinding.remove(channel.id)

    def _channel(self, interaction: discord.Interaction) -> Channel:
        channel = channel_from(interaction.channel) if interaction.channel else None
        if channel is None or (interaction.guild_id is not None and not self._config.is_summoned(channel)):
            raise Refusal(f"{self._config.name} is not here.")
        return channel

    async def _choose(
        self, interaction: discord.Interaction, channel: Channel, *, again: bool
    ) -> tuple[str, Sequence[Message]]:
        """Stop the turn that the caller means, and return it with the messages that would ask for it anew."""
        caller, moderates = str(interaction.user.id), interaction.permissions.manage_messages
        turn = self._under_way.get(channel.id)
        if turn and (moderates or any(message.author.id == caller for message in turn.messages)):
            self._enter(Hush(channel))
            begun = await self._scenes.reply(channel.id, turn.turn_id)
            messages = _retold(begun, channel, caller) if begun and begun.answered else turn.messages
            return turn.turn_id, messages
        if not (reply := await self._scenes.reply(channel.id)):
            raise Refusal("There is no reply to take back in this scene.")
        if not moderates and caller not in reply.people:
            raise Refusal("That is for the people whom the reply answered, and those with Manage Messages.")
        if again and not reply.answered:
            raise Refusal("The messages that it answered are gone. Use `/undo` to remove it.")
        self._enter(Hush(channel) if again else Interrupt(channel))
        return reply.turn_id, _retold(reply, channel, caller) if again else ()

    async def _take_back(self, channel: Channel, turn_id: str) -> None:
        await asyncio.sleep(0)  # a send that has just begun writes its chunk down
        while (reply := await self._scenes.reply(channel.id, turn_id)) and _is_sending(reply):  # noqa: ASYNC110
            await asyncio.sleep(RECHECK_S)
        for chunk in reversed(reply.chunks if reply else ()):
            try:
                await self._platform.delete_post(channel, chunk.id)
            except (DeliveryError, UnconfirmedError) as error:
                raise Refusal(str(error)) from error
            self._enter(Deleted(channel.id, frozenset({chunk.id})))
        self._enter(Interrupt(channel))  # a turn begun meanwhile has read the old reply

    async def _ask_again(
        self, interaction: discord.Interaction, channel: Channel, messages: Sequence[Message]
    ) -> None:
        """Entering a message stores it, so what has been edited or erased meanwhile must not come back."""
        pictured = [message for message in messages if IMAGE_NOTE in message.text][-MAX_IMAGES:]
        seen = {message.id: await _with_images(interaction, message) for message in pictured}
        texts = await self._scenes.texts(channel.id, [message.id for message in messages])
        for message in messages:
            if message.id in texts:
                self._enter(replace(seen.get(message.id, message), text=texts[message.id]))


async def _with_images(interaction: discord.Interaction, message: Message) -> Message:
    """Images are never stored, so they are fetched again."""
    if message.id.isdigit() and not message.images:
        place = interaction.client.get_partial_messageable(int(message.channel_id))
        with suppress(discord.DiscordException, aiohttp.ClientError, OSError):
            posted = await place.fetch_message(int(message.id))
            return await with_attachments(message, posted.attachments)
    return message


def _is_sending(reply: Reply) -> bool:
    """A chunk left unconfirmed for longer than a send may take was cut off by a crash."""
    now = datetime.now(UTC)
    return any(0 <= (now - chunk.time).total_seconds() < SEND_TIMEOUT_S for chunk in reply.unconfirmed)


def _retold(reply: Reply, channel: Channel, caller: str) -> list[Message]:
    """What was said since comes too, so that the new reply follows it in history as it does in the channel."""

    def message(line: Line) -> Message:
        return Message(channel=channel, id=line.id, author=line.author, text=line.text, time=line.time)

    asking = max(reversed(reply.answered), key=lambda line: line.author.id == caller)
    return [replace(message(line), addressed=line is asking) for line in (*reply.answered, *reply.since)]
