"""The baseline: the least that discord.py and httpx need to answer a mention, with their defaults."""

import json
import os
import sys

import discord
import httpx

from tests.loopback.launch import aim_discord_at


class Minimal(discord.Client):
    async def setup_hook(self):
        self.model = httpx.AsyncClient(base_url=os.environ["LLM_BASE_URL"], timeout=None)

    async def on_ready(self):
        print("Minimal is online", file=sys.stderr)

    async def on_message(self, message):
        if message.author.bot or self.user not in message.mentions:
            return
        asked = [{"role": "user", "content": message.content}]
        body, text = {"model": "loopback", "messages": asked, "stream": True}, ""
        async with (
            message.channel.typing(),
            self.model.stream("POST", "chat/completions", json=body) as stream,
        ):
            async for line in stream.aiter_lines():
                if line.startswith("data: {"):
                    text += "".join(c["delta"].get("content", "") for c in json.loads(line[6:])["choices"])
        await message.channel.send(text)


if __name__ == "__main__":
    aim_discord_at(sys.argv[1])
    intents = discord.Intents(guilds=True, messages=True, message_content=True)
    Minimal(intents=intents, guild_ready_timeout=0.25).run(os.environ["DISCORD_TOKEN"], log_handler=None)
