"""`/familiar`: a server's managers set the familiar up, channel by channel."""

import logging
from collections.abc import Awaitable, Callable

import discord
from discord import app_commands

from flows.config.files import read_toml, set_keys
from flows.config.models import ChannelFile
from flows.discord.access import Access
from flows.discord.replies import Refusal, tell
from operators.context.modes import Mode
from operators.errors import SettingsError
from operators.messages import Channel, Hush, Input
from operators.text.chunk import split
from operators.trace import Trace
from sinks.traces import Traces
from sources.discord.messages import channel_from

log = logging.getLogger("familiar")


@app_commands.default_permissions(manage_guild=True)
class FamiliarCommands(
    app_commands.Group, name="familiar", description="Set up the familiar in this channel"
):
    def __init__(
        self,
        access: Access,
        enter: Callable[[Input], None],
        greet: Callable[[Channel, str], Awaitable[None]],
        traces: Traces,
    ) -> None:
        super().__init__()
        self._enter = enter
        self._greet = greet
        self._traces = traces
        self._access = access
        self._config = access.config

    @app_commands.command(description="Have the familiar listen and talk here")
    async def summon(self, interaction: discord.Interaction) -> None:
        channel = self._managed_channel(interaction)
        admitted = interaction.guild is not None and self._access.is_admitted(interaction.guild)
        if not admitted and not self._access.is_operator(str(interaction.user.id)):
            raise Refusal("The first summon in a server is for the bot's owner or one of its operators.")
        self._write(channel, dismissed=False if channel.parent_id else None)
        await tell(
            interaction, f"{self._config.name} is listening here, and keeps a history of what is said."
        )
        await self._greet(channel, interaction.user.display_name)

    @app_commands.command(description="Have the familiar stop listening here")
    async def dismiss(self, interaction: discord.Interaction) -> None:
        channel = self.summoned_channel(interaction)
        self._write(channel, dismissed=True)
        self._hush(interaction, channel)
        await tell(interaction, f"{self._config.name} has stopped listening here. Its settings are kept.")

    @app_commands.command(description="Have the familiar keep listening here, but stop answering")
    async def pause(self, interaction: discord.Interaction) -> None:
        channel = self.summoned_channel(interaction)
        self._write(channel, paused=True)
        self._hush(interaction, channel)
        await tell(interaction, f"{self._config.name} is paused here, and still keeps a history.")

    @app_commands.command(description="Have the familiar answer here again")
    async def resume(self, interaction: discord.Interaction) -> None:
        channel = self.summoned_channel(interaction)
        self._write(channel, paused=False if channel.parent_id else None)
        await tell(interaction, f"{self._config.name} answers here again.")

    @app_commands.command(description="Choose how the familiar writes here")
    @app_commands.describe(mode="Casual messages, narrated prose, or plain speech")
    async def mode(self, interaction: discord.Interaction, mode: Mode) -> None:
        self._write(self.summoned_channel(interaction), mode=mode)
        await tell(interaction, f"The mode here is now `{mode}`.")

    @app_commands.command(description="Describe this channel's setting to the familiar")
    @app_commands.describe(text="The setting; leave it out to clear it")
    async def backdrop(self, interaction: discord.Interaction, text: str | None = None) -> None:
        self._write(self.summoned_channel(interaction), backdrop=text)
        await tell(interaction, "The backdrop is set." if text else "The backdrop is cleared.")

    @app_commands.command(description="See why the familiar last spoke or stayed silent here")
    async def why(self, interaction: discord.Interaction) -> None:
        channel = self.summoned_channel(interaction)
        await interaction.response.defer(ephemeral=True)
        trace = await self._traces.last_in(channel.id)
        rows = _account(trace) if trace else [f"{self._config.name} has had no turn here yet."]
        rows += ["It is paused here now."] * self._config.in_force(channel).paused
        for part in split("\n".join(rows), None):
            await tell(interaction, part)

    def _managed_channel(self, interaction: discord.Interaction) -> Channel:
        """Checked here too, since a server can override a command's default permissions."""
        if interaction.guild_id is None:
            if not self._access.is_operator(str(interaction.user.id)):
                raise Refusal("In DMs, that is for the bot's owner or one of its operators.")
        elif not interaction.permissions.manage_guild:
            raise Refusal("That needs the Manage Server permission.")
        if interaction.channel is None:
            raise Refusal("That works only in a channel.")
        return channel_from(interaction.channel)

    def summoned_channel(self, interaction: discord.Interaction) -> Channel:
        channel = self._managed_channel(interaction)
        if interaction.guild_id is not None and not self._config.is_summoned(channel):
            raise Refusal(f"{self._config.name} is not here. Use `/familiar summon` first.")
        return channel

    def _hush(self, interaction: discord.Interaction, channel: Channel) -> None:
        """Stop the turns, here and in this channel's threads, that the settings no longer allow."""
        for each in (channel, *map(channel_from, getattr(interaction.channel, "threads", ()))):
            if not self._config.is_summoned(each) or self._config.in_force(each).paused:
                self._enter(Hush(each))

    def _write(self, channel: Channel, **values: str | bool | None) -> None:
        path = self._config.home.channel_file(channel.id)
        try:
            if path.exists():
                read_toml(path, ChannelFile)  # a change to a broken file would not take effect
        except SettingsError as error:
            log.error("%s", error)
            raise Refusal("This channel's settings file has a fault. The operator's log names it.") from None
        set_keys(path, **values)


def _account(trace: Trace) -> list[str]:
    when = discord.utils.format_dt(trace.time, "R")
    rows = [f"The last turn, {when}: **{trace.outcome}** after {trace.duration_s:.2f} s.", trace.why]
    rows += [f"Figures: {trace.figures()}."]
    rows += [
        f"- `{span.name}`: {span.status} in {span.duration_s:.2f} s"
        for span in trace.spans
        if span.status != "ok" or span.name.startswith("model ")
    ]
    return rows + [f"The prompt had no room for all of: {', '.join(trace.cut)}."] * bool(trace.cut)
