"""Play the recording to one system, in a process of its own."""

import asyncio
import json
import os
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from sources.voice.hearing.weights import whisper_folder
from sources.voice.speaking.voices import DEFAULT_VOICE, voice_files
from tests.benchmarks.voice import stock, timeline
from tests.benchmarks.voice.script import MODEL, Script
from tests.loopback.model import ModelServer
from tests.loopback.process import PERSONA, REPOSITORY

OURS, PIPECAT, PIPECAT_TUNED, WHISPER = "ours", "pipecat", "pipecat-tuned", "whisper"
SYSTEMS = (OURS, PIPECAT, PIPECAT_TUNED, WHISPER)
PIPECAT_PACKAGE = "pipecat-ai[whisper,piper,silero,openai]==1.15.*"
FAMILIAR = Path(sys.executable).with_name("familiar")
INHERITED = ("HOME", "PATH", "XDG_CACHE_HOME", "HF_HOME", "HF_ENDPOINT", "SSL_CERT_FILE")  # to find models
# A model name of their own tells background calls from replies.
SETTINGS = "".join(f'[llm.{slot}]\nmodel = "background"\n' for slot in ("summary", "memory"))


@dataclass(frozen=True)
class Run:
    """What is known of a run besides its audio."""

    transcripts: list[str]
    calls: list[int] = field(default_factory=list)  # for replies, by utterance
    other_calls: int = 0


async def _stdout(*command: object, log: Path, cwd: Path = REPOSITORY, **env: str) -> str:
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    with log.open("a") as errors:
        child = await asyncio.create_subprocess_exec(
            *map(str, command),
            cwd=cwd,
            env=inherited | {"ORT_DISABLE_TELEMETRY": "1"} | env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=errors,
        )
        stdout, _ = await child.communicate()
    if child.returncode:
        sys.exit(f"{command[0]} exited with {child.returncode}:\n{_tail(log)}")
    return stdout.decode()


def _tail(log: Path) -> str:
    return log.read_text(errors="replace")[-3000:]


async def _familiar(recording: Path, output: Path, url: str) -> list[str]:
    with tempfile.TemporaryDirectory() as home:
        folder = Path(home, "aria")
        (folder / "memory/self").mkdir(parents=True)
        (folder / "memory/self/persona.md").write_text(PERSONA)
        (folder / "character.toml").write_text(SETTINGS)
        env = {"FAMILIAR_HOME": home, "FAMILIAR_ID": folder.name, "LLM_BASE_URL": url, "LLM_MODEL": MODEL}
        options = {"log": output.with_suffix(".log"), "cwd": folder, **env}
        await _stdout(FAMILIAR, "talk", recording, "--out", output, **options)
        export = await _stdout(FAMILIAR, "history", "export", "--channel", "talk", **options)
    return [turn["text"] for turn in map(json.loads, export.splitlines()) if turn["role"] == "user"]


async def _python_with_pipecat() -> str:
    uv = ("uv", "tool", "run", "--from", PIPECAT_PACKAGE, "python", "-c", "import sys; print(sys.executable)")
    child = await asyncio.create_subprocess_exec(*uv, stdout=asyncio.subprocess.PIPE)
    stdout, _ = await child.communicate()
    return stdout.decode().strip() or sys.exit("uv could not install Pipecat; give --peer-python.")


async def _pipecat(recording: Path, output: Path, url: str, python: Path | None, tuned: bool) -> list[str]:
    whisper = await whisper_folder("base") if tuned else stock.whisper_folder()
    command = [python or await _python_with_pipecat(), "-m", f"{__package__}.peer", recording, output]
    command += ["--url", url, "--model", MODEL, "--whisper", whisper]
    command += ["--voice", voice_files(DEFAULT_VOICE)[0], *["--tuned"] * tuned]
    return json.loads(await _stdout(*command, log=output.with_suffix(".log"), HF_HUB_OFFLINE="1"))


async def run(system: str, recording: Path, output: Path, peer_python: Path | None) -> Run:
    utterances = timeline.load(recording)
    if system == WHISPER:
        return Run(stock.transcripts(recording, utterances))
    output.with_suffix(".log").unlink(missing_ok=True)
    script = Script(utterances)
    async with ModelServer(script) as model:
        if system == OURS:
            heard = await _familiar(recording, output, model.url)
        else:
            heard = await _pipecat(recording, output, model.url, peer_python, system == PIPECAT_TUNED)
    return Run(heard, script.calls, script.other_calls)
