"""`/memory`: any member sees and erases what is stored about them."""

from collections.abc import Callable

import discord
from discord import app_commands

from flows.discord.replies import tell
from flows.memory.memory import Memory
from operators.events import Forgotten
from operators.messages import Input
from operators.text.chunk import split

SHOWN_FACTS = 50
ERASE_EVERY_S = 60.0  # erasing rewrites the database, which holds up replies


class MemoryCommands(app_commands.Group, name="memory", description="What the familiar remembers of you"):
    def __init__(self, memory: Memory, enter: Callable[[Input], None]) -> None:
        super().__init__()
        self._memory = memory
        self._enter = enter

    @app_commands.command(description="See what the familiar knows of you")
    async def show(self, interaction: discord.Interaction) -> None:
        await interaction.response.defer(ephemeral=True)
        person = str(interaction.user.id)
        audience = await self._memory.audience(str(interaction.channel_id))
        facts = await self._memory.facts.about_person(audience, person, SHOWN_FACTS)
        messages = await self._memory.people.count_messages(person)
        rows = [
            f"{self._memory.config.name} has stored {messages:,} of your messages, in all channels together."
        ]
        rows += ["You have opted out."] * self._memory.people.has_opted_out(person)
        rows += [
            "What it can recall of you here:"
            if facts
            else "It has noted no facts about you that it can use here."
        ]
        rows += [f"- {discord.utils.escape_markdown(fact.text)}" for fact in facts]
        for part in split("\n".join(rows), None):
            await tell(interaction, part)

    @app_commands.command(
        description="Erase your messages, the replies to them, and all it learned from them"
    )
    @app_commands.checks.cooldown(2, ERASE_EVERY_S)
    async def forget(self, interaction: discord.Interaction) -> None:
        await interaction.response.defer(ephemeral=True)
        await self._erase(str(interaction.user.id))
        await tell(interaction, "Erased, in every channel. Your messages stay on Discord itself.")

    @app_commands.command(description="Erase all it knows of you, and have it ignore you from now on")
    @app_commands.checks.cooldown(2, ERASE_EVERY_S)
    async def optout(self, interaction: discord.Interaction) -> None:
        await interaction.response.defer(ephemeral=True)
        await self._memory.people.set_opted_out(str(interaction.user.id), True)
        await self._erase(str(interaction.user.id))
        await tell(
            interaction, "Erased. It will not read, store or answer you until you use `/memory optin`."
        )

    @app_commands.command(description="Let the familiar hear and remember you again")
    async def optin(self, interaction: discord.Interaction) -> None:
        await interaction.response.defer(ephemeral=True)
        await self._memory.people.set_opted_out(str(interaction.user.id), False)
        await tell(interaction, f"{self._memory.config.name} hears you again.")

    async def _erase(self, person: str) -> None:
        for deleted in await self._memory.people.forget(person):
            self._enter(deleted)  # so that a reply being written to them is cancelled
        await self._memory.people.forget(person)  # and a chunk of it that was leaving just then goes too
        self._memory.report(Forgotten(person_id=person))
        await self._memory.people.scrub()
