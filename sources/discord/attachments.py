"""Read what people attach, within limits, and only from Discord itself."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

import aiohttp
import discord

from operators.messages import Image, Message

IMAGE_TYPES = ("image/png", "image/jpeg", "image/webp", "image/gif")
IMAGE_NOTE = "[image: "
MAX_FILES = 4
MAX_IMAGE_BYTES = 5_000_000
MAX_TEXT_BYTES = 100_000
MAX_TEXT_CHARS = 4000
TIMEOUT_S = 5.0


async def with_attachments(heard: Message, attachments: Sequence[discord.Attachment]) -> Message:
    """The message with a note for each file, the text of text files, and the images. Never raises."""
    read = await asyncio.gather(*map(_read, attachments[:MAX_FILES]))
    notes = [note for note, _ in read] + [
        f"[attachment: {file.filename}]" for file in attachments[MAX_FILES:]
    ]
    images = tuple(image for _, image in read if image)
    return replace(heard, text="\n".join([heard.text, *notes]).strip(), images=images)


async def _read(file: discord.Attachment) -> tuple[str, Image | None]:
    kind = (file.content_type or "").partition(";")[0].strip().lower()
    if kind in IMAGE_TYPES:
        data = await _download(file, MAX_IMAGE_BYTES)
        described = f", {file.description}" if file.description else ""
        return f"{IMAGE_NOTE}{file.filename}{described}]", Image(kind, data) if data else None
    if (kind.startswith("text/") or kind == "application/json") and (
        data := await _download(file, MAX_TEXT_BYTES)
    ):
        text = data.decode("utf-8-sig", errors="replace").replace("\0", "")
        return f"[file: {file.filename}]\n{text[:MAX_TEXT_CHARS]}{'…' * (len(text) > MAX_TEXT_CHARS)}", None
    return f"[attachment: {file.filename}]", None


async def _download(file: discord.Attachment, limit: int) -> bytes | None:
    if file.size > limit or not file.url.startswith(f"{discord.Asset.BASE}/attachments/"):
        return None
    try:
        async with asyncio.timeout(TIMEOUT_S):
            data = await file.read()
    except (discord.DiscordException, aiohttp.ClientError, OSError):
        return None
    return data if len(data) <= limit else None
