"""`familiar run` in a call, with the real engines, against a voice server with a real DAVE group."""

import os
from pathlib import Path

import pytest
from discord import Permissions

from tests.loopback.discord import Overwrite, User
from tests.loopback.discord.speaker import RATE
from tests.loopback.discord.voice import VoiceServer
from tests.loopback.stage import ANN, BOB, OPERATOR, prompt
from tests.loopback.waiting import until
from tests.voices import spoken

LOADING_S = 600  # a first run downloads the models
STORY = (
    "Long ago a dragon lived under the mountain, and every winter it came down to the village to count"
    " the sheep, the barrels and the chimneys, until at last somebody thought of offering it marmalade."
)


@pytest.fixture
async def voice(offline, tmp_path):
    """The voice server, with the familiar's process set to trust it and to find this user's models."""
    env = offline.familiar.env
    del env["HF_HUB_OFFLINE"]
    env |= {key: value for key, value in os.environ.items() if key.startswith(("HF_", "SSL_", "XDG_CACHE"))}
    env["HOME"] = str(Path.home())
    async with VoiceServer(offline.discord, tmp_path) as voice:
        env["LOOPBACK_CERTIFICATE"] = voice.certificate
        yield voice


async def use(stage, call, user, line):
    answer = await stage.discord.command(call.channel, user, line, patience_s=LOADING_S)
    assert answer.ephemeral
    return answer.text


async def answered(stage, speaker, saying, word, reply):
    """Wait until the model has been asked about the word, and its whole reply has been heard."""
    stage.will_say(reply)
    asked = len(stage.replies)
    await saying
    await until(lambda: any(word in call.messages[-1]["content"].lower() for call in stage.replies[asked:]))
    frames = len(speaker.heard)
    await until(lambda: len(speaker.heard) > frames + 10 and not speaker.is_hearing)


async def test_a_whole_call(offline, voice):
    stage, discord = offline, offline.discord
    stage.familiar.summon(discord.add_channel())
    lounge, cellar = voice.add_call(), voice.add_call()
    weather, story, wait, secret, window = (
        spoken(text, RATE)
        for text in (
            "How is the weather today?",
            "Tell me a story.",
            "Wait, what about the horses?",
            "My password is banana.",
            "Please open the window.",
        )
    )
    ann = await lounge.join(ANN)

    async def type_(text):
        discord.say(lounge.channel, ANN, text)

    async with stage.familiar.running() as process:
        assert "has joined" in await use(stage, lounge, ANN, "/voice join")
        assert "/memory optout" in lounge.channel.posted[0]
        assert "already" in await use(stage, lounge, ANN, "/voice join")
        await lounge.connection()
        await answered(stage, ann, ann.say(weather), "weather", "Sunny and warm.")

        # She cuts a long answer short.
        stage.will_say(STORY)
        before = len(ann.heard)
        await ann.say(story)
        await until(lambda: len(ann.heard) > before + 60)
        await answered(stage, ann, ann.say(wait), "horses", "They are fine.")

        # Someone who has opted out comes, turns a camera on, speaks and goes.
        await use(stage, lounge, BOB, "/memory optout")
        bob = await lounge.join(BOB)
        bob.show_camera()
        await bob.say(secret)
        await lounge.leave(bob)
        await answered(stage, ann, type_("Aria, can you read this?"), "read", "I can read.")

        await lounge.drop()
        await lounge.connection(2)
        await answered(stage, ann, ann.say(window), "window", "It is open.")
        status = await use(stage, lounge, ANN, "/voice status")
        assert all(each in status for each in ("End-to-end encrypted", "audio 10", "rejoins 1"))
        assert (len(lounge.channel.posts), ann.unreadable, bob.unreadable) == (1, 0, 0)

        # A moderator moves it, and then its new channel empties.
        cat = await cellar.join(User("Cat"))
        await lounge.move_bot(cellar)
        assert "/memory optout" in (await cellar.channel.post()).text
        await cellar.connection()
        await answered(stage, cat, cat.say(window), "window", "There is none here.")
        assert "for those in the call" in await use(stage, lounge, ANN, "/voice leave")
        await cellar.leave(cat)
        assert "everyone has left" in (await cellar.channel.post(2)).text
        assert not cellar.has_bot

        # It is sent away, dismissed, thrown out, and at last stopped.
        await use(stage, lounge, ANN, "/voice join")
        assert "has left" in await use(stage, lounge, ANN, "/voice leave")
        assert not lounge.has_bot
        await use(stage, lounge, ANN, "/voice join")
        stage.familiar.summon(lounge.channel, dismissed=True)
        await until(lambda: "dismissed" in lounge.channel.posted[-1])
        stage.familiar.summon(lounge.channel)
        await use(stage, lounge, ANN, "/voice join")
        await lounge.connection(5)
        await lounge.move_bot(None)
        await until(lambda: "disconnected" in lounge.channel.posted[-1])
        await use(stage, lounge, ANN, "/voice join")
        assert await process.stop() == 0
        await until(lambda: not lounge.has_bot)

    history = await stage.familiar.history(lounge.channel)
    said = " ".join(turn["text"] for turn in history).lower()
    in_order = [
        "weather",
        "sunny and warm",
        "story",
        "long ago",
        "horses",
        "they are fine",
        "you read",
        "i can read",
        "window",
    ]
    assert sorted(in_order, key=said.index) == in_order
    assert "marmalade" not in said
    assert not any("banana" in prompt(call).lower() for call in stage.replies + stage.decisions)
    assert {turn["author"] for turn in history if turn["role"] == "user"} == {"Ann"}
    assert [turn["role"] for turn in await stage.familiar.history(cellar.channel)] == ["user", "assistant"]
    assert "Packets: received" in process.stderr
    assert "Traceback" not in process.stderr


async def test_without_the_extra_it_runs_and_each_refusal_says_what_to_do(offline, voice, tmp_path):
    stage, discord, lounge = offline, offline.discord, voice.add_call()
    absent = ("av", "davey", "faster_whisper", "nacl", "onnx", "piper")
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({absent}))")
    stage.familiar.env["PYTHONPATH"] += os.pathsep + str(tmp_path)
    for user in (ANN, OPERATOR):
        voice.place(discord.guild, user, lounge.channel)

    async def refusal(user=ANN):
        return await use(stage, lounge, user, "/voice join")

    async with stage.familiar.running():
        assert "operators" in await refusal()
        assert "`voice` extra" in await refusal(OPERATOR)
        stage.familiar.summon(lounge.channel, dismissed=True)
        assert "dismissed" in await refusal()
        stage.familiar.summon(lounge.channel)
        assert "Join a voice channel" in await refusal(BOB)
        discord.update_channel(lounge.channel, user_limit=2)
        assert "is full" in await refusal()
        discord.update_channel(
            lounge.channel, overwrites={discord.bot: Overwrite(deny=Permissions(speak=True))}
        )
        assert "give the bot: Speak." in await refusal()
        assert "not in a call" in await use(stage, lounge, ANN, "/voice leave")
        assert "no call" in await use(stage, lounge, ANN, "/voice status")

    report = (await stage.familiar.cli("doctor")).stdout
    assert "skip  calls: Voice needs the `voice` extra" in report
    assert "give the bot: Speak." in report
    assert not lounge.connections


async def test_doctor_names_a_davey_that_would_be_mute_and_tries_the_engines(offline, voice, tmp_path):
    (tmp_path / "davey-0.2.3.dist-info").mkdir()
    (tmp_path / "davey-0.2.3.dist-info" / "METADATA").write_text("Name: davey\nVersion: 0.2.3\n")
    offline.familiar.env["PYTHONPATH"] += os.pathsep + str(tmp_path)
    offline.configure(voice={"synthesiser": "cartesia"})

    async with offline.familiar.spawn("doctor") as doctor:
        await until(lambda: doctor.returncode is not None, LOADING_S)

    assert "ok    libopus" in doctor.stdout
    assert "ok    the transcriber loads" in doctor.stdout
    davey, synthesiser = (line for line in doctor.stdout.splitlines() if line.startswith("FAIL"))
    assert "davey>=0.1.7,<0.2" in davey
    assert "Set voice in [voice]" in synthesiser
