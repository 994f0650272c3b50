"""How slash commands answer, and fail."""

import logging

import discord
from discord import app_commands

from operators.errors import FamiliarError

log = logging.getLogger("familiar")


class Refusal(FamiliarError):
    """Told, privately, to whoever used the command."""


class Commands(app_commands.CommandTree[discord.Client]):
    async def on_error(
        self, interaction: discord.Interaction, error: app_commands.AppCommandError, /
    ) -> None:
        cause = error.original if isinstance(error, app_commands.CommandInvokeError) else error
        if isinstance(cause, app_commands.CommandOnCooldown):
            cause = Refusal(f"Please try again in {cause.retry_after:.0f} seconds.")
        if not isinstance(cause, Refusal):
            log.error(
                "A slash command failed: %s",
                cause,
                exc_info=None if isinstance(cause, FamiliarError) else cause,
            )
        await tell(
            interaction,
            str(cause) if isinstance(cause, Refusal) else "That failed. The operator's log says why.",
        )


async def tell(interaction: discord.Interaction, text: str) -> None:
    """Answer so that only the caller sees it."""
    if interaction.response.is_done():
        await interaction.followup.send(text, ephemeral=True)
    else:
        await interaction.response.send_message(text, ephemeral=True)
