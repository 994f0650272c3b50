"""Run the real `familiar` command in a folder of its own, against the loopback servers."""

import asyncio
import itertools
import json
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from tests.loopback.discord import Channel, DiscordServer
from tests.loopback.model import ModelServer
from tests.loopback.waiting import PATIENCE_S, until

REPOSITORY = Path(__file__).parents[2]
PERSONA = "You are Aria, a raven who keeps the tavern's ledger."


@dataclass
class Process:
    child: asyncio.subprocess.Process
    output: Path

    @property
    def stdout(self) -> str:
        return self.output.with_suffix(".out").read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self.output.with_suffix(".err").read_text(errors="replace")

    @property
    def returncode(self) -> int | None:
        return self.child.returncode

    async def logged(self, text: str) -> None:
        await until(lambda: text in self.stderr or self.returncode is not None)
        assert text in self.stderr, f"Exited with {self.returncode}:\n{self.stderr}"

    async def wait(self) -> int:
        return await asyncio.wait_for(self.child.wait(), PATIENCE_S)

    async def stop(self, signal_number: int = signal.SIGTERM) -> int:
        with suppress(ProcessLookupError):
            self.child.send_signal(signal_number)
        return await self.wait()


class Familiar:
    """A familiar named Aria under `root`. Its processes get `env` and nothing of the caller's."""

    def __init__(self, root: Path, discord: DiscordServer, model: ModelServer) -> None:
        self.root = root
        self.folder = root / "home" / "aria"
        self.env = {
            "HOME": str(root),
            "PYTHONPATH": str(REPOSITORY),
            "PYTHONUTF8": "1",
            "HF_HUB_OFFLINE": "1",
            "FAMILIAR_HOME": str(self.folder.parent),
            "FAMILIAR_ID": self.folder.name,
            "DISCORD_TOKEN": discord.token,
            "LLM_BASE_URL": model.url,
            "LLM_MODEL": "loopback",
        }
        self._launcher = [sys.executable, "-m", "tests.loopback.launch", discord.url]
        self._serial = itertools.count(1)
        self.write("memory/self/persona.md", PERSONA)

    def write(self, name: str | Path, text: str) -> None:
        """Replace a file in one step, so a running process never reads half of it."""
        path, draft = self.folder / name, self.root / "draft"
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text)
        draft.replace(path)

    def configure(self, **settings: Any) -> None:
        self.write("character.toml", tomlkit.dumps(settings))

    def channel_file(self, channel: Channel) -> Path:
        return self.folder / "channels" / f"{channel.id}.toml"

    def summon(self, channel: Channel, **settings: Any) -> Channel:
        self.write(self.channel_file(channel), tomlkit.dumps(settings))
        return channel

    @asynccontextmanager
    async def spawn(self, *args: object, stdin: str = "") -> AsyncIterator[Process]:
        """Start `familiar ARGS`, and kill it on leaving if it still runs."""
        output = self.root / f"process-{next(self._serial)}"
        output.with_suffix(".in").write_bytes(stdin.encode())
        with (
            output.with_suffix(".in").open() as typed,
            output.with_suffix(".out").open("w") as out,
            output.with_suffix(".err").open("w") as err,
        ):
            child = await asyncio.create_subprocess_exec(
                *self._launcher,
                *map(str, args),
                cwd=self.root,
                env=self.env,
                stdin=typed,
                stdout=out,
                stderr=err,
            )
        process = Process(child, output)
        try:
            yield process
        finally:
            await process.stop(signal.SIGKILL)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Process]:
        async with self.spawn("run") as process:
            await process.logged("is online")
            yield process

    async def cli(self, *args: object, stdin: str = "") -> Process:
        """Run a command to its end."""
        async with self.spawn(*args, stdin=stdin) as process:
            await process.wait()
        return process

    async def history(self, channel: Channel) -> list[dict[str, Any]]:
        export = await self.cli("history", "export", "--channel", channel.id)
        assert export.returncode == 0, export.stderr
        return [json.loads(line) for line in export.stdout.splitlines()]

    async def import_history(self, channel: Channel, turns: list[dict[str, Any]]) -> None:
        file = self.root / "history.jsonl"
        file.write_text("".join(f"{json.dumps(turn)}\n" for turn in turns))
        done = await self.cli("history", "import", "--channel", channel.id, file)
        assert done.returncode == 0, done.stderr
