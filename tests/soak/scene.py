"""The soak's servers and familiar. Each message and each part of a reply has a mark, by which it can be followed."""

import itertools
import re
import shutil
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from typing import Literal

from tests.loopback.discord import Channel, DiscordServer
from tests.loopback.discord.speaker import RATE, Speaker, pitch
from tests.loopback.discord.voice import Call, VoiceServer
from tests.loopback.model import Answer, ModelServer
from tests.loopback.model import Call as ModelCall
from tests.loopback.process import Familiar
from tests.loopback.speech import SpeechServer
from tests.loopback.transcription import TranscriptionServer
from tests.loopback.twitch import TwitchServer

MESSAGE_MARK = re.compile(r"\bm\d+\b")
PART_MARK = re.compile(r"\b(r\d+)p\d+\b")
CHANNELS = 4
CONCURRENCY = CHANNELS  # model calls at once: few enough to make a line, and to be filled on purpose
PITCHES_HZ = range(300, 3300, 100)
HEARD_FRAMES = 20  # well past a clause's first word, which is its mark
SPOILED_SHARE = 0.25
SPOILS = {
    "model 429": {"status": 429, "headers": {"Retry-After": "0"}},
    "model 503": {"status": 503},
    "model stream cut": {"cut_after": 9},
    "model stream with an error": {"error_after": 9},
    "model stream stalled": {"stall_after": 9},
    "model stream without an end": {"finish_reason": None},
    "model stream garbled": {"body": b'data: {"choices": [{"de\xff\xfe\x00\n\n'},
}


@dataclass
class Scene:
    discord: DiscordServer
    voice: VoiceServer
    twitch: TwitchServer
    model: ModelServer
    speech: SpeechServer
    ears: TranscriptionServer
    familiar: Familiar
    seed: int
    channels: list[Channel] = field(default_factory=list)
    call: Call | None = None
    speaker: Speaker | None = None
    weather: Literal["calm", "stormy", "frozen"] = "calm"  # a frozen model never answers
    faults: Counter[str] = field(default_factory=Counter)
    answers: dict[str, list[str]] = field(default_factory=dict)  # by reply, the messages that it answers
    withdrawn: set[str] = field(default_factory=set)  # messages that were edited or deleted
    cut_off: set[str] = field(default_factory=set)  # the clauses of the last reply heard before a kill
    _frames: Counter[str] = field(default_factory=Counter)  # heard of each clause
    _clauses: dict[int, str] = field(default_factory=dict)  # the latest at each pitch

    def __post_init__(self) -> None:
        self._serial, self._pitches = itertools.count(1), itertools.cycle(PITCHES_HZ)
        self._model_chance = self.chance("model")
        self.model.script, self.speech.pitch_of = self._answer, self._pitch_of
        self.ears.script = lambda: f"Aria, {self.mark()} is what I say."

    def chance(self, actor: str) -> Random:
        """A stream of its own for each actor, so that timing does not change what each does."""
        return Random(f"{self.seed} {actor}")

    def mark(self) -> str:
        return f"m{next(self._serial)}"

    def heard(self) -> list[str]:
        """The marks of the clauses that have reached the person in the call, known by their pitch."""
        while self.speaker and self.speaker.heard:
            if clause := self._clauses.get(pitch(self.speaker.heard.pop(0), RATE)):
                self._frames[clause] += 1
        return [clause for clause, frames in self._frames.items() if frames >= HEARD_FRAMES]

    def _pitch_of(self, text: str) -> int:
        self.heard()  # before a pitch is used again
        hertz, mark = next(self._pitches), PART_MARK.match(text)
        self._clauses[hertz] = mark[0] if mark else ""
        return hertz

    def _answer(self, call: ModelCall) -> Answer:
        self.model.calls[:] = [each for each in self.model.calls if not each.ended]
        if self.weather == "frozen":
            return Answer(stall_after=0)
        chance = self._model_chance
        text = {"judge": chance.choice(["YES", "NO"]), "summary": "They talked.", "memory": '{"facts": []}'}
        answer = Answer(text.get(call.model) or self._reply(call), chance.uniform(0, 0.2), tokens_per_s=100)
        if self.weather == "stormy" and chance.random() < SPOILED_SHARE:
            self.faults[name := chance.choice(list(SPOILS))] += 1
            return replace(answer, **SPOILS[name])
        return answer

    def _reply(self, call: ModelCall) -> str:
        reply = f"r{next(self._serial)}"
        unanswered, _, _recalled = call.messages[-1]["content"].partition("[Notes")
        self.answers[reply] = MESSAGE_MARK.findall(unanswered)
        parts = range(self._model_chance.randint(1, 3) if self.weather == "stormy" else 1)
        return "\n\n".join(f"{reply}p{part} says the raven." for part in parts)


def reply_of(part_mark: str) -> str:
    return part_mark.partition("p")[0]


@asynccontextmanager
async def set_scene(root: Path, seed: int) -> AsyncIterator[Scene]:
    async with DiscordServer() as discord, ModelServer() as model:
        familiar = Familiar(root, discord, model)
        async with (
            VoiceServer(discord, root) as voice,
            TwitchServer() as twitch,
            SpeechServer() as speech,
            TranscriptionServer() as ears,
        ):
            scene = Scene(discord, voice, twitch, model, speech, ears, familiar, seed)
            _configure(scene)
            login = await familiar.cli("twitch", "login")
            assert login.returncode == 0, login.stderr
            yield scene


def _configure(scene: Scene) -> None:
    """The defaults, with short waits, so that a second holds many turns."""
    familiar = scene.familiar
    familiar.env |= scene.twitch.env | {"LOOPBACK_CERTIFICATE": scene.voice.certificate}
    shutil.copy(Path(__file__).with_name("probe.py"), familiar.folder)
    models = {"reply": "speaker", "decision": "judge", "summary": "summary", "memory": "memory"}
    familiar.configure(
        text_lull_timeout=0.3,
        typing_simulation={"min_delay_s": 0.05, "max_delay_s": 0.05, "inter_line_pause_s": 0.05},
        llm={
            slot: {"model": model, "timeout_s": 1.5, "concurrency": CONCURRENCY}
            for slot, model in models.items()
        },
        memory={"embeddings": False},
        twitch={"channel": scene.twitch.broadcaster.login, "viewer_cooldown_s": 0},
        voice={
            "synthesiser": "openai",
            "synthesiser_url": scene.speech.url,
            "transcriber": "openai",
            "transcriber_url": scene.ears.url,
        },
        dashboard={"port": 0},
        flow={"sinks": ["probe:install"]},
    )
    for index in range(CHANNELS):
        scene.channels.append(
            familiar.summon(scene.discord.add_channel(), typing_simulation={"enabled": index > 0})
        )
