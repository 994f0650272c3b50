"""A familiar, a Discord and a model server set up together for quick, scripted conversations."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from tests.loopback.discord import Channel, DiscordServer, User
from tests.loopback.model import Answer, Call, ModelServer
from tests.loopback.process import Familiar

ANN, BOB, OPERATOR = User("Ann"), User("Bob"), User("Oscar")
PING = "Aria, ping from elsewhere"
SETTINGS = {
    "aliases": ["birdie"],
    "operators": [OPERATOR.id],
    "text_lull_timeout": 600,
    "typing_simulation": {"min_delay_s": 0.02, "max_delay_s": 0.02, "inter_line_pause_s": 0.01},
    "llm": {"reply": {"model": "speaker"}, "decision": {"model": "judge"}},
}


def prompt(call: Call) -> str:
    return "\n".join(str(message["content"]) for message in call.messages)


class Stage:
    """`replies` and `decisions` hold the model calls made since the last `reset`."""

    def __init__(self, root: Path, discord: DiscordServer, model: ModelServer) -> None:
        self.discord = discord
        self.familiar = Familiar(root, discord, model)
        self._elsewhere = self.familiar.summon(discord.add_channel(discord.add_guild("Elsewhere")))
        model.script = self._answer
        self.configure()
        self.reset()

    def reset(self) -> None:
        self.replies: list[Call] = []
        self.decisions: list[Call] = []
        self.will_say("Hello.")
        self.will_decide("NO")

    def configure(self, **settings: Any) -> None:
        self.familiar.configure(**SETTINGS | settings)

    def will_say(self, *answers: Answer | str) -> None:
        """Script the next replies; the last one repeats."""
        self._sayings = list(answers)

    def will_decide(self, *answers: Answer | str) -> None:
        self._verdicts = list(answers)

    def channel(self, **settings: Any) -> Channel:
        """A summoned channel in a server of its own, so it shares no memory with any other."""
        return self.familiar.summon(self.discord.add_channel(self.discord.add_guild()), **settings)

    async def ask(self, channel: Channel, text: str = "Aria, hello?", author: User = ANN) -> str:
        """Say something and return the next thing that the familiar posts there."""
        self.discord.say(channel, author, text)
        return (await channel.post(len(channel.posts) + 1)).text

    async def settle(self) -> None:
        """Run a whole turn in another channel, by when all earlier events have been seen and acted on."""
        await self.ask(self._elsewhere, PING)

    async def ignores(self, channel: Channel, author: User = ANN, text: str = "Aria, hello?") -> bool:
        def activity() -> tuple[int, ...]:
            return len(channel.typing_at), len(channel.posts), len(self.replies), len(self.decisions)

        await self.settle()
        before = activity()
        self.discord.say(channel, author, text)
        await self.settle()
        return activity() == before

    def _answer(self, call: Call) -> Answer | str:
        if PING in prompt(call) or call.model not in ("speaker", "judge"):
            return "Pong."
        judging = call.model == "judge"
        calls, script = (self.decisions, self._verdicts) if judging else (self.replies, self._sayings)
        calls.append(call)
        return script.pop(0) if script[1:] else script[0]


@asynccontextmanager
async def staged(root: Path) -> AsyncIterator[Stage]:
    async with DiscordServer() as discord, ModelServer() as model:
        yield Stage(root, discord, model)
