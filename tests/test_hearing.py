"""Real speech through the real models, in real time."""

import asyncio
import re
from contextlib import aclosing, asynccontextmanager

import numpy as np
import pytest

from operators.bridge import LoopScheduler
from operators.errors import ModelError, SettingsError
from operators.events import Trouble
from operators.messages import Author
from operators.voice.endpointing import breaks_off
from operators.voice.hearing import Finished, Transcribed, Voiced
from operators.voice.transcriber import Reading
from sources.voice.hearing.ear import Hearing
from sources.voice.hearing.settings import HearingSettings
from sources.voice.hearing.weights import whisper_folder
from sources.voice.hearing.whisper import Whisper
from sources.voice.samples import samples_of
from tests.loopback.transcription import TranscriptionServer
from tests.loopback.waiting import until
from tests.voices import spoken

PACKET = 640  # 20 ms
SECOND = 32_000
SECRETS = {"STT_KEY": "stt-secret", "OPENAI_API_KEY": "a", "DEEPGRAM_API_KEY": "b", "LLM_API_KEY": "c"}
hosted = pytest.mark.parametrize("transcriber", ["openai", "deepgram"])


class Call:
    def __init__(self, ear, reports):
        self.ear = ear
        self.reports = reports
        self.heard = []
        ear.events.subscribe(self.heard.append)

    async def say(self, name, *parts, packet=PACKET):
        """Send audio in real time. A number is so many seconds of no packets."""
        for part in parts:
            if not isinstance(part, bytes):
                await asyncio.sleep(part)
                continue
            loop = asyncio.get_running_loop()
            began = loop.time()
            for start in range(0, len(part), packet):
                await asyncio.sleep(began + (start + packet) / SECOND - loop.time())
                self.ear.hear(Author(name, name), part[start : start + packet])

    def of(self, name, kind=object):
        return [event for event in self.heard if event.speaker.id == name and isinstance(event, kind)]

    async def words(self, name, bursts=1):
        await until(lambda: len(self.of(name, Finished)) >= bursts)
        assert len(self.of(name, Finished)) == bursts
        assert isinstance(self.of(name)[0], Voiced) and isinstance(self.of(name)[-1], Finished)
        return " ".join(re.findall(r"\w+", self.of(name, Transcribed)[-1].text.lower()))


@asynccontextmanager
async def calling(**keys):
    reports = []
    async with asyncio.TaskGroup() as tasks:
        hearing = await Hearing.load(
            HearingSettings(**keys), SECRETS.get, LoopScheduler(tasks), reports.append
        )
        async with aclosing(hearing), aclosing(hearing.ear(["Aria"])) as ear:
            yield Call(ear, reports)


@asynccontextmanager
async def calling_a_server(transcriber, *texts, **keys):
    async with (
        TranscriptionServer(*texts) as server,
        calling(transcriber=transcriber, transcriber_url=server.url, **keys) as call,
    ):
        yield call, server


def noises():
    time = np.arange(16_000) / 16_000
    hum = sum(np.sin(2 * np.pi * 60 * n * time) / n for n in range(1, 8)) / 10
    cough = np.convolve(np.random.default_rng(0).normal(size=len(time)), np.ones(6) / 6, "same") * np.exp(
        -12 * time
    )
    return [(sound.clip(-1, 1) * 32_000).astype("<i2").tobytes() for sound in (0 * time, hum, cough)]


@pytest.fixture(scope="module")
def whisper():
    return Whisper(asyncio.run(whisper_folder("base")), "en-GB")


async def test_five_people_at_once_are_each_heard_whether_or_not_they_send_silence():
    lines = [
        "Wait.",
        "Where are we going?",
        "I think Aria knows.",
        "Good morning everyone.",
        "Open the door.",
    ]
    speech = {line: spoken(line) + bytes(SECOND * (n % 2)) for n, line in enumerate(lines)}
    async with calling() as call:
        await asyncio.gather(
            *(
                call.say(line, speech[line], packet=size)
                for line, size in zip(lines, (640, 320, 640, 3202, 640), strict=True)
            ),
            call.say("noise", *noises()[1:]),
        )
        for line in lines:
            assert await call.words(line) == re.sub(r"[^\w ]", "", line.lower())
            texts = [event.text for event in call.of(line, Transcribed)]
            assert len(texts) == len(set(texts))
        assert not any(event.text for event in call.of("noise", Transcribed))
        assert not call.reports


async def test_a_pause_in_mid_sentence_is_not_a_turn():
    start, end = spoken("I would like to buy a sword and"), spoken("a shield.")
    async with calling(finished_s=0.3, unfinished_s=3) as call:
        await call.say("gap", start, 0.8, end)
        assert await call.words("gap") == "i would like to buy a sword and a shield"
        assert not any(event.text.endswith(("and", "and.")) for event in call.of("gap", Transcribed))


def test_whisper_invents_no_words_for_silence_hum_or_a_cough(whisper):
    assert [whisper.transcribe(samples_of(noise), ["Aria"], [], None).reading.text for noise in noises()] == [
        ""
    ] * 3


def test_a_draft_never_changes_the_words(whisper):
    def tokens(text, draft=()):
        return whisper.transcribe(samples_of(spoken(text)), [], draft, None).tokens

    line = "The bridge fell before the wagon could cross the river."
    right, wrong = tokens(line), tokens("The bridge stood until the horse could cross the road at night.")
    assert len(right) > 9
    for draft in (right, right[:4], right[3:], right * 2, wrong):
        assert tokens(line, draft) == right


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, True) for text in ("I saw the.", "Well,", "So I...", "I went to.", "It is, um.", "And I’m")),
        *((text, False) for text in ("", "Wait.", "What is it for?", "I think so.", "Come in.", "Mm-hmm.")),
    ],
)
def test_a_text_breaks_off_by_its_last_word_or_mark(text, expected):
    assert breaks_off(Reading(text), "en") is expected


def test_doubt_counts_in_any_language_and_english_words_only_in_english():
    assert breaks_off(Reading("Ich wollte.", closure=0.1), "de")
    assert not breaks_off(Reading("Mach das Licht an."), "de")


@hosted
async def test_a_server_gets_the_whole_burst_the_names_and_its_own_key(transcriber):
    speech = spoken("Stop!")
    async with calling_a_server(transcriber, "Stop.", transcriber_key_env="STT_KEY", language="de") as (
        call,
        server,
    ):
        await call.say("bob", speech)
        assert await call.words("bob") == "stop"
        upload = server.uploads[-1]
        assert speech in upload.pcm
        assert (
            upload.headers["Authorization"]
            == f"{'Bearer' if transcriber == 'openai' else 'Token'} stt-secret"
        )
        assert upload.fields["language"] == "de"
        assert "Aria" in upload.fields["prompt" if transcriber == "openai" else "keyterm"]
        await until(lambda: upload.ended or transcriber == "openai")


@hosted
async def test_a_refusal_is_reported_without_the_key_and_the_burst_finishes(transcriber):
    async with calling_a_server(transcriber, "", transcriber_key_env="STT_KEY", finished_s=0.2) as (
        call,
        server,
    ):
        server.status = 401
        await call.say("bob", spoken("Stop!"))
        assert await call.words("bob") == ""
    assert isinstance(trouble := call.reports[0], Trouble)
    assert "401" in str(trouble.error) and "transcriber_key_env" in str(trouble.error)
    assert "stt-secret" not in str(trouble.error)


@hosted
async def test_a_stalled_server_is_given_up_and_was_sent_no_other_service_s_key(transcriber):
    async with calling_a_server(transcriber, "", transcriber_timeout_s=0.3) as (call, server):
        server.delay_s = 30
        await call.say("bob", spoken("Stop!"))
        assert await call.words("bob") == ""
        assert "transcriber_timeout_s" in str(call.reports[0].error)
        assert "Authorization" not in server.uploads[0].headers


async def test_deepgram_s_final_pieces_are_joined_and_its_last_interim_words_stand():
    async with calling_a_server("deepgram", "Stop the", "cart.", unfinished_s=3) as (call, server):
        await call.say("bob", spoken("Stop!"))
        await until(lambda: len(server.texts) == 1)
        server.finalizes = False
        await call.say("bob", spoken("Stop!"))
        assert await call.words("bob") == "stop the cart"


async def test_the_burst_after_a_dropped_socket_is_heard():
    async with calling_a_server("deepgram", "Stop.", finished_s=0.2) as (call, server):
        server.hangs_up = True
        await call.say("bob", spoken("Stop!"))
        assert await call.words("bob") == ""
        assert "hung up" in str(call.reports[0].error)
        server.hangs_up = False
        await call.say("bob", spoken("Stop!"))
        assert await call.words("bob", bursts=2) == "stop"


async def test_endless_speech_is_cut_into_bursts_that_finish_in_order():
    speech = spoken("Where are we going?")
    speech *= 40 * SECOND // len(speech)
    async with calling_a_server("openai", "One.", finished_s=0.2) as (call, server):
        call.ear.hear(Author("bob", "bob"), speech + bytes(SECOND))
        await call.words("bob", bursts=2)
    assert [type(event) for event in call.heard if not isinstance(event, Voiced)] == [
        Transcribed,
        Finished,
    ] * 2
    sizes = [len(upload.pcm) for upload in server.uploads]
    assert max(sizes) < 30 * SECOND and sum(sizes) > len(speech) - SECOND


async def test_a_closed_ear_tells_nothing_more():
    async with calling_a_server("openai", "Stop.") as (call, server):
        await call.say("bob", spoken("Stop!"))
        await call.ear.aclose()
        call.ear.hear(Author("eve", "eve"), spoken("Stop!"))
    assert {(type(event), event.speaker.id) for event in call.heard} == {(Voiced, "bob")}
    assert not server.uploads


@pytest.mark.parametrize("variable", ["LLM_API_KEY", "DISCORD_TOKEN", "UNSET_KEY"])
async def test_a_key_that_is_missing_or_meant_for_another_server_is_refused(variable):
    async with TranscriptionServer("") as server, asyncio.TaskGroup() as tasks:
        settings = HearingSettings(
            transcriber="openai", transcriber_url=server.url, transcriber_key_env=variable
        )
        with pytest.raises(SettingsError, match=rf"transcriber_key_env in \[voice\] names {variable}"):
            await Hearing.load(settings, SECRETS.get, LoopScheduler(tasks), print)


async def test_a_language_that_whisper_lacks_is_refused():
    async with asyncio.TaskGroup() as tasks:
        with pytest.raises(SettingsError, match="language 'xx'"):
            await Hearing.load(HearingSettings(language="xx"), SECRETS.get, LoopScheduler(tasks), print)


async def test_a_failed_download_says_what_to_check_and_a_stalled_one_can_be_stopped(tmp_path, monkeypatch):
    connections = []

    async def hub(reader, writer):
        connections.append((reader, writer))
        if b"whisper-nothing" in await reader.readuntil(b"\r\n\r\n"):
            writer.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")

    async with await asyncio.start_server(hub, "127.0.0.1", 0) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        with pytest.raises(ModelError, match=r"HTTP 404.*transcriber_model"):
            await whisper_folder("nothing")
        before = len(connections)
        fetching = asyncio.create_task(whisper_folder("stalled"))
        await until(lambda: len(connections) > before)
        fetching.cancel()
        await until(lambda: fetching.cancelled() and connections[-1][0].at_eof())
        for _, writer in connections:
            writer.close()
    assert not list(tmp_path.rglob("*-int8"))
