"""A call over the wire: the real discord.py and davey against a voice server and people on libdave."""

import asyncio
from collections import defaultdict, deque
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import pytest

from operators.bridge import LoopScheduler
from operators.errors import FamiliarError
from operators.voice.hearing import HEARING_RATE
from sources.discord.client import Gateway
from sources.discord.voice.call import Call
from sources.discord.voice.watchdog import Patience
from tests.loopback.discord import DiscordServer, User
from tests.loopback.discord.mls import Op
from tests.loopback.discord.speaker import RATE, frames, pitch, tone
from tests.loopback.discord.voice import MODE, VoiceServer
from tests.loopback.launch import aim_discord_at, trust
from tests.loopback.stage import ANN, BOB
from tests.loopback.waiting import until

CAT = User("Cat")


@dataclass
class Bot:
    call: Call
    heard: dict[str, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    ending: asyncio.Task = None

    def play(self, pcm):
        """Return the frames that have not been read yet."""
        unread = deque(frames(pcm))
        self.call.play(lambda: unread.popleft() if unread else None)
        return unread

    async def converses_with(self, speaker):
        """Ten frames go each way, and each side makes out the other's tone."""
        heard, start = self.heard[speaker.user.name], len(speaker.heard)
        heard.clear()
        self.play(tone(700, 0.2))
        await speaker.say(tone(400, 0.2))
        await until(lambda: len(heard) >= 10 and len(speaker.heard) >= start + 10)
        return (pitch(b"".join(heard), HEARING_RATE), pitch(b"".join(speaker.heard[start:]), RATE)) == (
            400,
            700,
        )


@pytest.fixture
async def voice(tmp_path):
    async with DiscordServer() as discord, VoiceServer(discord, tmp_path) as voice:
        aim_discord_at(discord.url)
        trust(voice.certificate)
        yield voice


@pytest.fixture
def lounge(voice):
    return voice.add_call()


@asynccontextmanager
async def joined(voice, lounge, **patience):
    async with asyncio.TaskGroup() as tasks, Gateway(lambda *_: False) as gateway:
        await gateway.sign_in(voice.discord.token)
        listening = tasks.create_task(gateway.listen())
        await until(lambda: gateway.get_channel(lounge.channel.id))
        async with Call(gateway, lounge.channel.id, LoopScheduler(tasks), Patience(**patience)) as call:
            bot = Bot(call)
            bot.ending = tasks.create_task(
                call.listen(lambda who, pcm: bot.heard[who.name].append(pcm), lambda: True)
            )
            await lounge.connection()
            yield bot
            bot.ending.cancel()
        await until(lambda: not lounge.has_bot)
        listening.cancel()


async def ended(bot):
    await until(lambda: bot.ending.done())
    return bot.ending.result()


@pytest.mark.parametrize("bot_commits", [False, True])
async def test_people_are_heard_apart_and_hear_the_bot_through_a_join_and_a_leave(voice, lounge, bot_commits):
    lounge.group.bot_commits = bot_commits
    ann = await lounge.join(ANN)
    async with joined(voice, lounge) as bot:
        assert bot.call.is_alone()
        bot.play(tone(700, 0.6))
        talking = asyncio.create_task(ann.say(tone(400, 0.6)))
        await until(lambda: bot.heard["Ann"])
        bob = await lounge.join(BOB)
        await until(lambda: not bot.call.is_alone())
        bob.show_camera()
        await bob.say(tone(1000, 0.2))
        await until(lambda: len(bot.heard["Bob"]) == 10)
        await lounge.leave(bob)
        await talking
        await until(lambda: len(bot.heard["Ann"]) == 30 and ann.utterances)

        assert [pitch(b"".join(bot.heard[name]), HEARING_RATE) for name in ("Ann", "Bob")] == [400, 1000]
        assert (len(ann.heard), ann.unreadable, pitch(b"".join(ann.heard), RATE)) == (30, 0, 700)
        assert [bot.call.counts[each] for each in ("speech", "not_audio", "rtcp", "lost")] == [40, 10, 1, 0]
        assert lounge.bot.keepalives


async def test_a_stream_that_is_never_named_is_known_by_its_key_and_bots_are_not_heard(voice, lounge):
    jukebox = await lounge.join(User("Jukebox", bot=True))
    ann = await lounge.join(ANN, named=False)
    async with joined(voice, lounge) as bot:
        await jukebox.say(tone(1000, 0.1))

        assert await bot.converses_with(ann)
        assert (list(bot.heard), bot.call.is_alone()) == (["Ann"], True)
        assert (bot.call.counts["named_by_key"], bot.call.counts["from_bots"]) == (1, 5)


async def test_the_group_survives_messages_that_are_early_stale_or_spoilt(voice, lounge):
    lounge.sender_comes_early = True
    ann = await lounge.join(ANN)
    async with joined(voice, lounge) as bot:
        lounge.group.propose_too_late(lounge.bot)
        await lounge.join(BOB)
        lounge.group.spoils_commit = True
        cat = await lounge.join(CAT)

        assert await bot.converses_with(ann)
        assert await bot.converses_with(cat)
        assert (bot.call.counts["refused_group_messages"], len(lounge.connections)) == (1, 1)


async def test_speech_waits_while_there_is_no_group_and_then_plays_whole(voice, lounge):
    ann = await lounge.join(ANN)
    async with joined(voice, lounge, empty_s=60) as bot:
        await lounge.leave(ann)
        unread = bot.play(tone(700, 0.1))
        await asyncio.sleep(0.1)
        assert len(unread) == 5
        assert bot.call.status().startswith("Waiting for the encrypted group")

        bob = await lounge.join(BOB)
        await until(lambda: bob.utterances)

        assert (len(bob.heard), bob.unreadable) == (5, 0)


async def test_playing_again_just_as_a_run_ends_loses_nothing(voice, lounge):
    ann = await lounge.join(ANN)
    async with joined(voice, lounge) as bot:

        def end_and_play_again():
            bot.play(tone(700, 0.04))

        bot.call.play(end_and_play_again)
        await until(lambda: len(ann.heard) == 2)
        for runs, pause_s in enumerate((0.02, 0.06, 0.1, 0.12), 2):
            await asyncio.sleep(pause_s)
            bot.play(tone(700, 0.04))
            await until(lambda runs=runs: len(ann.heard) == 2 * runs)

        assert ann.unreadable == 0


async def test_a_call_goes_on_through_a_downgrade_a_new_key_and_a_rejoin_without_dave(voice, lounge):
    ann = await lounge.join(ANN)
    async with joined(voice, lounge) as bot:
        await lounge.downgrade()
        assert await bot.converses_with(ann)

        key = bytes(range(32))
        description = {"mode": MODE, "secret_key": list(key), "dave_protocol_version": 0}
        await until(lambda: bot.call.counts["sent"] == 15)
        await lounge.bot.caught_up()
        lounge.bot.key = key
        lounge.bot.tell(Op.DESCRIPTION, description)
        await lounge.bot.caught_up()
        assert await bot.converses_with(ann)

        await lounge.drop()
        await lounge.connection(2)
        assert await bot.converses_with(ann)


@pytest.mark.parametrize("fault", ["cut", 4006, 4015, "new server", "new session", "no heartbeat", "deaf"])
async def test_it_rejoins_and_goes_on_speaking(voice, lounge, fault):
    ann = await lounge.join(ANN)
    heartbeat_s = 2 if fault == "no heartbeat" else 12
    async with joined(voice, lounge, deaf_s=0.1, empty_s=60, heartbeat_s=heartbeat_s) as bot:
        speaking = True
        bot.call.play(lambda: tone(700, 0.02) if speaking else None)
        await until(lambda: ann.heard)
        match fault:
            case "new server":
                voice.place_bot(lounge.channel.guild, lounge.channel)
            case "new session":
                voice.discord.gateway.disconnect(resumable=False)
            case "no heartbeat":
                lounge.bot.answers_heartbeats = False
            case "deaf":
                while not bot.call.counts["rejoins"]:
                    for _ in range(10):
                        lounge.send(ann.packet(bytes(40) + b"\xfa\xfa"))
                    await asyncio.sleep(0.02)
            case _:
                await lounge.drop(None if fault == "cut" else fault)
        await lounge.connection(2)
        before = len(ann.heard)
        await until(lambda: len(ann.heard) > before)
        speaking = False
        await until(lambda: ann.utterances)

        assert await bot.converses_with(ann)
        assert (len(lounge.connections), ann.unreadable) == (2, 0)


@pytest.mark.parametrize("code", [4014, 4017, 4021, 4022])
async def test_it_does_not_come_back_when_sent_away(voice, lounge, code):
    await lounge.join(ANN)
    async with joined(voice, lounge, news_s=0) as bot:
        await lounge.drop(code)

        assert str(code) in (await ended(bot)).reason
        assert len(lounge.connections) == 1


async def test_it_gives_up_when_rejoining_keeps_failing(voice, lounge):
    await lounge.join(ANN)
    async with joined(voice, lounge, rejoin_delays_s=(0, 0)) as bot:
        lounge.refusal = 4006
        await lounge.drop()

        assert "4006" in (await ended(bot)).reason
        assert len(lounge.connections) == 3


async def test_a_refused_join_says_why(voice, lounge):
    lounge.refusal = 4017

    with pytest.RaisesGroup(pytest.RaisesExc(FamiliarError, match="end-to-end encryption")):
        async with joined(voice, lounge):
            pass
    assert not lounge.has_bot
