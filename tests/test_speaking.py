import asyncio
import os
import signal
import sys

import numpy as np
import pytest
import pytest_asyncio

from operators.errors import FamiliarError
from operators.voice.speech import SPEECH_RATE
from sources.voice.speaking.load import load_synthesiser
from sources.voice.speaking.settings import SpeakingSettings
from tests.voices import spoken

pytestmark = pytest.mark.asyncio(loop_scope="module")

LOAD_UNTIL_SIGTERM = """
import asyncio, signal
from sources.voice.speaking.load import SpeakingSettings, load_synthesiser

async def main():
    loading = asyncio.create_task(load_synthesiser(SpeakingSettings(), "en", {}.get).__aenter__())
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, loading.cancel)
    await asyncio.wait([loading])

asyncio.run(main())
"""


def load(**keys):
    return load_synthesiser(SpeakingSettings(**keys), "en", {}.get)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def piper():
    async with load() as piper:
        yield piper


def peak(pcm, start_s, end_s):
    return np.abs(np.frombuffer(pcm, "<i2")[int(start_s * SPEECH_RATE) : int(end_s * SPEECH_RATE)]).max()


async def test_speech_starts_at_once_and_ends_with_its_pause(piper):
    speech = await piper.synthesise("All right then.")
    length_s = len(speech.pcm) / 2 / SPEECH_RATE
    assert peak(speech.pcm, 0, 0.02) > 200
    assert peak(speech.pcm, length_s - 0.2, length_s) == 0
    assert 0 < speech.word_ends_s[0] < speech.word_ends_s[1] < speech.word_ends_s[2] < length_s - 0.2


async def test_word_times_follow_what_is_said_and_not_what_is_written(piper):
    text = "Dr. Vale paid 7,777 of the debt."
    ends_s = (await piper.synthesise(text)).word_ends_s
    lengths_s = dict(zip(text.split(), np.diff([0, *ends_s]), strict=True))
    assert lengths_s.pop("7,777") > 1.5
    assert all(0.02 < length_s < 1 for length_s in lengths_s.values())


@pytest.mark.parametrize("text", ["", "...", "a — b", "你 ok", "a\0b \ud800 c", "One. Two!"])
async def test_any_text_has_a_time_for_each_word(piper, text):
    ends_s = (await piper.synthesise(text)).word_ends_s
    assert len(ends_s) == len(text.split())
    assert list(ends_s) == sorted(ends_s)


async def test_it_speaks_on_after_a_cancelled_call(piper):
    call = asyncio.create_task(piper.synthesise("This goes on and on, " * 10))
    await asyncio.sleep(0.02)
    call.cancel()
    assert (await piper.synthesise("Fine.")).pcm
    assert call.cancelled()


async def test_a_missing_or_broken_voice_says_what_to_mend(tmp_path):
    model = tmp_path / "voice.onnx"
    for message, file in [
        ("no voice file", model),
        (r"onnx\.json", f"{model}.json"),
        ("not a usable", model),
    ]:
        with pytest.raises(FamiliarError, match=rf"{message}.*voice in \[voice\]"):
            async with load(voice=str(model)):
                pass
        (tmp_path / file).write_text("{}")


async def test_a_download_does_not_keep_the_process_alive(tmp_path):
    requests = asyncio.Queue()
    async with await asyncio.start_server(lambda _, writer: requests.put_nowait(writer), "127.0.0.1") as hub:
        url = f"http://127.0.0.1:{hub.sockets[0].getsockname()[1]}"
        stalled = {
            "HF_ENDPOINT": url,
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_ETAG_TIMEOUT": "600",
            "no_proxy": "*",
        }
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-c", LOAD_UNTIL_SIGTERM, env=os.environ | stalled
        )
        try:
            async with asyncio.timeout(30):
                request = await requests.get()
                process.send_signal(signal.SIGTERM)
                assert await process.wait() == 0
            request.close()
        finally:
            if process.returncode is None:
                process.kill()


async def test_the_test_voice_is_repeatable_at_any_rate():
    assert spoken("Wait.") == spoken.__wrapped__("Wait.")
    assert len(spoken("Wait.", 48_000)) == pytest.approx(3 * len(spoken("Wait.")), abs=6)
