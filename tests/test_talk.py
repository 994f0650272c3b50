"""`familiar talk`, with the real engines."""

import os
import wave
from pathlib import Path

import av
import numpy as np

from tests.voices import spoken


def write_float_stereo(path, pcm, rate):
    samples = np.repeat(np.frombuffer(pcm, np.int16) / np.float32(32768), 2)[None]
    frame = av.AudioFrame.from_ndarray(samples, format="flt", layout="stereo")
    frame.rate = rate
    with av.open(str(path), "w") as container:
        container.mux(container.add_stream("pcm_f32le", rate, layout="stereo").encode(frame))


async def test_it_answers_a_recording_on_the_same_timeline(offline):
    familiar, rate = offline.familiar, 44_100
    familiar.env = {**os.environ, **familiar.env, "HOME": str(Path.home()), "HF_HUB_OFFLINE": "0"}
    offline.configure(memory={"embeddings": False})
    offline.will_say("*sighs* It is sunny.")
    question = bytes(rate) + spoken("What is the weather like today?", rate)
    write_float_stereo(familiar.root / "in.wav", question, rate)

    done = await familiar.cli("talk", "in.wav", "--out", "out.wav")

    assert done.returncode == 0, done.stderr
    assert "Aria said: It is sunny." in done.stderr
    assert "weather" in offline.replies[-1].messages[-1]["content"]
    with wave.open(str(familiar.root / "out.wav")) as out:
        audible = (
            np.flatnonzero(np.frombuffer(out.readframes(out.getnframes()), np.int16)) / out.getframerate()
        )
    assert audible[0] > len(question) / 2 / rate
    assert audible[-1] - audible[0] > 0.4


async def test_a_file_that_is_no_recording_is_refused(offline):
    (offline.familiar.root / "in.wav").write_text("words")
    done = await offline.familiar.cli("talk", "in.wav", "--out", "out.wav")
    assert (done.returncode, done.stderr) == (1, "familiar: in.wav is not a WAV file that can be read.\n")
