"""`/voice`: members bring the familiar into their call, and send it away."""

import logging

import discord
from discord import app_commands

from flows.discord.access import Access
from flows.discord.calls import Calls
from flows.discord.replies import Refusal, tell
from flows.voice.rooms import Rooms
from operators.errors import FamiliarError
from sources.discord.messages import channel_from

log = logging.getLogger("familiar")


@app_commands.guild_only()
class VoiceCommands(app_commands.Group, name="voice", description="Talk with the familiar in a call"):
    def __init__(self, access: Access, rooms: Rooms, calls: Calls) -> None:
        super().__init__()
        self._access = access
        self._rooms = rooms
        self._calls = calls

    @app_commands.command(description="Have the familiar join your call, listen and remember")
    async def join(self, interaction: discord.Interaction) -> None:
        member = _member(interaction)
        if not (self._access.is_admitted(member.guild) or self._access.is_operator(str(member.id))):
            raise Refusal("Until it has been summoned in this server, that is for the bot's operators.")
        self._callable(member)
        await interaction.response.defer(ephemeral=True)
        try:
            await self._rooms.prepare()
            channel = self._callable(member)  # preparing can take minutes
            await self._calls.join(channel)
        except Refusal:
            raise
        except FamiliarError as error:
            log.error("%s", error)
            raise Refusal(str(error)) from None
        await tell(interaction, f"{self._access.config.name} has joined {channel.mention}.")

    @app_commands.command(description="Have the familiar leave the call")
    async def leave(self, interaction: discord.Interaction) -> None:
        member = _member(interaction)
        is_bystander = _channel_of(member.guild.me) not in (None, _channel_of(member))
        may = interaction.permissions
        if is_bystander and not (
            may.move_members or may.manage_guild or self._access.is_operator(str(member.id))
        ):
            raise Refusal("That is for those in the call, and for moderators.")
        await interaction.response.defer(ephemeral=True)
        await self._calls.leave(member.guild)
        await tell(interaction, f"{self._access.config.name} has left the call.")

    @app_commands.command(description="See the call's encryption and packet counts")
    async def status(self, interaction: discord.Interaction) -> None:
        status = self._calls.status(_member(interaction).guild)
        await tell(interaction, discord.utils.escape_markdown(status or "There is no call here."))

    def _callable(self, member: discord.Member) -> discord.VoiceChannel:
        """The member's voice channel, if they may call the familiar into it."""
        channel = self._calls.check(_channel_of(member))
        self._access.check(channel_from(channel), member)
        return channel


def _member(interaction: discord.Interaction) -> discord.Member:
    if not isinstance(interaction.user, discord.Member):
        raise Refusal("That works only in a server.")
    return interaction.user


def _channel_of(member: discord.Member) -> discord.abc.Connectable | None:
    return member.voice.channel if member.voice else None
