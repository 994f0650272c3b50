import asyncio

import numpy as np
import pytest
from aiohttp import web

from operators.errors import ModelError, SettingsError
from operators.voice.speech import SPEECH_RATE
from sources.voice.service import SYNTHESISER
from sources.voice.speaking.load import load_synthesiser
from sources.voice.speaking.settings import SpeakingSettings
from tests.loopback.speech import PITCH_HZ, WORD_S, SpeechServer, events
from tests.loopback.waiting import until

KEY = "sk-speech"
SECRETS = dict.fromkeys(["LLM_API_KEY", "DISCORD_TOKEN", "OPENAI_API_KEY", "CARTESIA_API_KEY"], "other")
both = pytest.mark.parametrize("engine", ["openai", "cartesia"])


@pytest.fixture
async def server():
    async with SpeechServer() as server:
        yield server


def load(server, engine, secrets=SECRETS, **keys):
    keys = {"voice": "aria", "synthesiser_url": server.url, "synthesiser_key_env": "SPEECH_KEY"} | keys
    settings = SpeakingSettings(synthesiser=engine, **keys)
    return load_synthesiser(settings, "pt-BR", (secrets | {"SPEECH_KEY": KEY}).get)


async def say(server, engine, text="Hello.", **options):
    async with load(server, engine, **options) as synthesiser:
        return await synthesiser.synthesise(text)


@both
async def test_speech_is_trimmed_timed_and_at_the_right_pitch(server, engine):
    speech = await say(server, engine, "one two six ten")
    samples = np.frombuffer(speech.pcm, "<i2")
    length_s = len(samples) / SPEECH_RATE
    assert length_s == pytest.approx(4 * WORD_S, abs=0.04)
    assert np.abs(np.fft.rfft(samples)).argmax() / length_s == pytest.approx(PITCH_HZ, abs=2)
    assert speech.word_ends_s == pytest.approx([WORD_S * count for count in (1, 2, 3, 4)], abs=0.04)
    assert server.calls[0].headers["Authorization"] == f"Bearer {KEY}"


async def test_the_pause_follows_the_punctuation(server):
    none, comma, stop = [len((await say(server, "openai", text)).pcm) for text in ("so", "so,", 'so."')]
    assert none < comma < stop


async def test_the_settings_reach_each_service(server):
    for engine in ("openai", "cartesia"):
        await say(server, engine, synthesiser_model="m", speed=1.2)
    openai, cartesia = (call.body for call in server.calls)
    assert openai == {
        "model": "m",
        "voice": "aria",
        "input": "Hello.",
        "response_format": "pcm",
        "speed": 1.2,
    }
    assert (cartesia["model_id"], cartesia["voice"], cartesia["language"]) == ("m", {"id": "aria"}, "pt")
    assert cartesia["generation_config"] == {"speed": 1.2}
    assert "Cartesia-Version" in server.calls[1].headers


async def test_cartesias_times_are_matched_to_the_written_words(server):
    server.words = ["I", "paid", "twenty", "five", "dollars", "today"]
    speech = await say(server, "cartesia", "I paid $25 today.")
    assert speech.word_ends_s == pytest.approx([WORD_S * count for count in (1, 2, 5, 6)], abs=0.04)


@pytest.mark.parametrize(
    ("engine", "answer", "message"),
    [
        ("openai", lambda: web.Response(status=401, text=f"Bad key {KEY}"), "401.*synthesiser_key_env"),
        ("openai", lambda: web.Response(status=307, headers={"Location": "/v1/audio/speech"}), "307"),
        ("openai", lambda: web.json_response({"error": "no"}), "no raw PCM"),
        ("openai", lambda: web.Response(body=bytes(SYNTHESISER.max_answer_bytes + 2)), "MiB"),
        ("cartesia", lambda: events({"type": "error", "message": f"No credit on {KEY}"}), "No credit"),
        ("cartesia", lambda: events({"type": "chunk", "data": "AAAA"}), "before the clause's end"),
        ("cartesia", lambda: events([KEY]), "makes no sense"),
    ],
)
async def test_a_fault_is_told_without_the_key_and_the_next_call_works(server, engine, answer, message):
    server.instead = answer()
    async with load(server, engine) as synthesiser:
        with pytest.raises(ModelError, match=message) as raised:
            await synthesiser.synthesise("Hello.")
        assert KEY not in str(raised.value)
        assert (await synthesiser.synthesise("Hello.")).pcm


async def test_a_silent_server_times_out(server):
    server.delay_s = 60
    with pytest.raises(ModelError, match="synthesiser_timeout_s"):
        await say(server, "openai", synthesiser_timeout_s=0.05)


async def test_cancelling_closes_the_request(server):
    server.delay_s = 60
    async with load(server, "cartesia") as synthesiser:
        call = asyncio.create_task(synthesiser.synthesise("Hello."))
        await until(lambda: server.calls)
        call.cancel()
        assert await until(lambda: server.calls[0].closed_early)


@both
async def test_no_key_goes_to_another_url_unless_named(server, engine):
    await say(server, engine, synthesiser_key_env=None)
    assert "Authorization" not in server.calls[0].headers


@pytest.mark.parametrize("variable", ["LLM_API_KEY", "DISCORD_TOKEN", "UNSET", "sk-pasted"])
async def test_a_foreign_or_missing_key_is_refused(server, variable):
    with pytest.raises(SettingsError, match=r"synthesiser_key_env in \[voice\]") as raised:
        await say(server, "openai", synthesiser_key_env=variable)
    assert "sk-pasted" not in str(raised.value)
    assert not server.calls


async def test_the_models_key_may_go_to_the_models_server(server):
    secrets = {"LLM_BASE_URL": server.url, "LLM_API_KEY": "main"}
    await say(server, "openai", secrets=secrets, synthesiser_key_env="LLM_API_KEY")
    assert server.calls[0].headers["Authorization"] == "Bearer main"


async def test_cartesia_needs_a_voice(server):
    with pytest.raises(SettingsError, match="Set voice"):
        await say(server, "cartesia", voice=None)


def test_shown_settings_hide_secrets():
    settings = SpeakingSettings(synthesiser_url=f"http://me:{KEY}@localhost/v1", synthesiser_key_env=KEY)
    assert KEY not in settings.model_dump_json()
