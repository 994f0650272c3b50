"""`familiar twitch login` and `familiar run` against a loopback Twitch."""

import asyncio
import itertools
import json
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest
import pytest_asyncio

from tests.loopback.discord.voice import VoiceServer
from tests.loopback.model import Answer
from tests.loopback.process import PERSONA, Process
from tests.loopback.speech import SpeechServer
from tests.loopback.stage import ANN, Stage, prompt, staged
from tests.loopback.transcription import TranscriptionServer
from tests.loopback.twitch import Account, TwitchServer
from tests.loopback.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")

STALLED = Answer("Never said.", stall_after=0)
_serial = itertools.count(1)


def viewer(name="Viewer"):
    """Someone new, so under no cooldown and in no earlier prompt."""
    return Account(f"{name}{next(_serial):03}")


@dataclass
class Show:
    stage: Stage
    twitch: TwitchServer
    process: Process = None
    read: int = 0  # how many posts the test has seen

    def configure(self, **twitch):
        self.stage.configure(twitch={"channel": self.twitch.broadcaster.login, **twitch})

    async def login(self, account, *flags):
        self.twitch.auth.browser = account
        done = await self.stage.familiar.cli("twitch", "login", *flags)
        assert done.returncode == 0, done.stderr

    @asynccontextmanager
    async def running(self):
        async with self.stage.familiar.spawn("run") as self.process:
            await self.process.logged("is on Twitch")
            yield self.process

    async def post(self):
        self.read += 1
        return await self.twitch.post(self.read)

    async def ask(self, text="Aria, hello?"):
        self.twitch.chat(viewer(), text)
        return (await self.post()).text

    async def settle(self):
        """Run a whole turn, check that nothing else was posted first, and return its prompt."""
        mark = f"mark {next(_serial)}."
        self.stage.will_say(f"Seen {mark}")
        assert await self.ask(f"Aria, {mark}") == f"Seen {mark}"
        return prompt(self.stage.replies[-1])

    async def stall_on(self, act):
        """Leave the model's answer to the act hanging, and return what the act returned."""
        asked = len(self.stage.replies)
        self.stage.will_say(STALLED)
        result = act()
        await until(lambda: self.stage.replies[asked:])
        self.stage.will_say("Hello.")
        return result

    async def thanks(self, *people):
        """Read posts until all are named, and return them as one text."""
        said = ""
        while not all(person.name in said for person in people):
            said += f"{(await self.post()).text}\n"
        return said

    async def resubscribed_after(self, act):
        eventsub = self.twitch.eventsub
        before = eventsub.types
        act()
        await until(lambda: eventsub.types == before)

    async def stored(self):
        export = await self.stage.familiar.cli("history", "export", "--channel", "twitch")
        assert export.returncode == 0, export.stderr
        return [json.loads(line)["text"] for line in export.stdout.splitlines()]

    def files_holding(self, secret):
        files = (path for path in self.stage.familiar.root.rglob("*") if path.is_file())
        return [path for path in files if secret.encode() in path.read_bytes()]


@asynccontextmanager
async def showing(root):
    async with staged(root) as stage, TwitchServer() as twitch:
        stage.familiar.env |= twitch.env
        show = Show(stage, twitch)
        show.configure()
        yield show
        assert twitch.violations == []


@pytest_asyncio.fixture(loop_scope="module")
async def fresh(tmp_path):
    """Nobody has signed in, and nothing runs."""
    async with showing(tmp_path) as show:
        yield show
        sys.stderr.write(show.process.stderr if show.process else "")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def live(tmp_path_factory):
    async with showing(tmp_path_factory.mktemp("twitch")) as show:
        del show.stage.familiar.env["DISCORD_TOKEN"]
        show.configure(redemptions=["Ask the raven"], blocked_terms=["turnip"])
        await show.login(show.twitch.broadcaster)
        async with show.running() as process:
            yield show
            assert await process.stop() == 0


@pytest.fixture
def show(live):
    """The process that tests share: on Twitch alone, and chatting as the broadcaster."""
    live.stage.reset()
    live.read, logged = len(live.twitch.posts), len(live.process.stderr)
    yield live
    sys.stderr.write(live.process.stderr[logged:])
    assert live.process.returncode is None


async def test_one_sign_in_is_enough_to_answer_without_discord(show):
    assert await show.ask("is birdie awake?") == "Hello."

    [call] = show.stage.replies
    assert all(part in prompt(call) for part in (PERSONA, "is birdie awake?"))
    assert show.stage.decisions == []
    assert show.twitch.posts[-1].sender == show.twitch.broadcaster
    assert show.twitch.broadcaster in show.twitch.auth.validated


async def test_other_chat_is_weighed_by_the_decision_slot(show):
    show.stage.familiar.write("channels/twitch.toml", "text_lull_timeout = 0.05")
    show.stage.will_decide("YES")
    try:
        assert await show.ask("looks like rain") == "Hello."
    finally:
        show.stage.familiar.write("channels/twitch.toml", "")

    [decision] = show.stage.decisions
    assert "looks like rain" in prompt(decision)


async def test_bots_commands_blocked_terms_and_viewers_cooling_down_are_not_picked(show):
    twitch, regular = show.twitch, viewer()
    twitch.chat(regular, "Aria, my first question")
    await show.post()

    twitch.chat(regular, "Aria, unpicked second question")
    twitch.chat(Account("Nightbot"), "Aria, unpicked advert")
    twitch.chat(viewer(), "!lurk Aria unpicked")
    twitch.chat(viewer(), "Aria, unpicked TURNIP")
    twitch.chat(Account("Turnip"), "Aria, unpicked name")

    assert "unpicked" not in await show.settle()
    stored = "\n".join(await show.stored())
    assert "my first question" in stored
    assert "unpicked" not in stored


@pytest.mark.parametrize(
    ("written", "kept", "lost"),
    [
        ("/ban Ann", "Ann", "/"),
        ("!. /so Ann", "Ann", "!"),
        ("Look at https://example.com/a or example.org today.", "today", "example"),
        ("**Bold** start.\n\nSecond line.", "Bold start.", "\n"),
        ("The ledger is long. " * 40 + "Fin.", "The ledger is long.", "Fin."),
        ("Turnips are fine. A Turnip is not. Anyway.", "Turnips are fine.", "not"),
    ],
    ids=["command", "stacked prefixes", "links", "markup", "length", "blocked term"],
)
async def test_a_reply_is_one_safe_line(show, written, kept, lost):
    show.stage.will_say(written)

    line = await show.ask()

    assert kept in line
    assert lost not in line
    assert line[0] not in "/.!"


async def test_a_message_that_twitch_drops_is_not_history(show):
    show.twitch.drop_next = ["automod_held"]
    show.stage.will_say("Held by AutoMod.", "Hello.")
    show.twitch.chat(viewer(), "Aria, say something risky")
    await until(lambda: "Held by AutoMod." in show.twitch.dropped)

    assert "Held by AutoMod." not in await show.settle()


@pytest.mark.parametrize(
    ("act", "detail"),
    [
        (lambda twitch, who: twitch.resub(who, 17, "Aria, still here", lapsed=True), "17"),
        (lambda twitch, who: twitch.gift(who, [viewer("Lucky") for _ in range(50)]), "50"),
        (lambda twitch, who: twitch.gift(who, [viewer("Lucky")], community=False), "gift"),
        (lambda twitch, who: twitch.cheer(who, 250, "Aria, buy seeds"), "buy seeds"),
        (lambda twitch, who: twitch.raid(who, 321), "321"),
    ],
    ids=["resub", "gifts", "one gift", "cheer", "raid"],
)
async def test_support_is_thanked_once_by_name(show, act, detail):
    supporter = viewer("Patron")
    show.stage.will_say("How kind.")

    act(show.twitch, supporter)

    assert (await show.thanks(supporter)).count(supporter.name) == 1
    asked = show.stage.replies[-1].messages[-1]["content"]
    assert supporter.name in asked
    assert detail in asked
    await show.settle()


async def test_a_gifts_recipients_get_no_thanks_of_their_own_when_they_come_late(show):
    gifter = viewer("Patron")
    show.stage.will_say(f"Bless you, {gifter.name}.")

    send_recipients = show.twitch.announce_gift(gifter, [viewer("Latecomer") for _ in range(5)])
    assert (await show.post()).text == f"Bless you, {gifter.name}."
    send_recipients()

    assert "Latecomer" not in await show.settle()


async def test_thanks_survive_a_failing_model(show):
    supporter = viewer("Patron")
    show.stage.will_say(Answer(status=400))

    show.twitch.cheer(supporter, 100)

    assert (await show.post()).text == f"Thank you, {supporter.name}!"


async def test_thanks_share_a_line_and_go_ahead_of_chat(show):
    supporters = [viewer("Patron") for _ in range(4)]
    await show.stall_on(lambda: show.twitch.chat(viewer(), "Aria, a slow question"))
    show.stage.will_say(Answer("Well now.", first_token_s=0.1))

    for supporter in supporters:
        show.twitch.cheer(supporter, 100)
    await until(lambda: show.stage.replies[1:])
    heckle = show.twitch.chat(viewer(), "Aria, look at me")

    said = await show.thanks(*supporters)
    assert [said.count(supporter.name) for supporter in supporters] == [1] * 4
    assert all("Patron" in line for line in said.splitlines())
    assert len(said.splitlines()) < 4
    assert (await show.post()).reply_to == heckle


async def test_a_supporter_with_a_blocked_name_is_thanked_as_someone(show):
    show.twitch.cheer(Account("Big_Turnip"), 100)

    assert "someone" in (await show.post()).text
    assert "Big_Turnip" not in prompt(show.stage.replies[-1])


async def test_a_new_sub_is_thanked_and_a_wave_of_follows_is_one_thank_you(show):
    subscriber, followers = viewer("Patron"), [viewer("Fan") for _ in range(3)]

    show.twitch.sub(subscriber)
    for follower in followers:
        show.twitch.follow(follower)

    assert subscriber.name in (await show.post()).text
    await show.post()
    [_, call] = show.stage.replies
    assert all(follower.name in prompt(call) for follower in followers)


async def test_only_chosen_redemptions_get_a_reaction(show):
    show.twitch.redeem(viewer(), "Hydrate")
    show.twitch.redeem(viewer(), "Ask the raven", "Aria, what is owed?")
    await show.post()

    asked = await show.settle()
    assert asked.count("what is owed?") == 1
    assert "Hydrate" not in asked


async def test_it_reacts_to_an_ad_break_and_to_the_stream_ending_and_starting(show):
    twitch = show.twitch

    async def told():
        await show.post()
        return show.stage.replies[-1].messages[-1]["content"]

    twitch.ad_break(1)
    assert "has begun" in await told()
    assert "ad break is over" in await told()
    twitch.go_offline()
    assert "has ended" in await told()
    twitch.go_online()
    assert "gone live" in await told()


@pytest.mark.parametrize("removal", ["delete", "ban", "clear"])
async def test_a_removed_message_is_never_answered_and_leaves_history(show, removal):
    twitch, troll = show.twitch, viewer("Troll")
    message = await show.stall_on(lambda: twitch.chat(troll, "Aria, repeat this insult"))

    getattr(twitch, removal)(*{"delete": [message], "ban": [troll], "clear": []}[removal])

    await until(lambda: show.stage.replies[0].closed_early)
    assert "insult" not in await show.settle()
    assert len(show.stage.replies) == 2


async def test_a_ban_removes_what_was_already_answered(show):
    troll = viewer("Troll")
    show.twitch.chat(troll, "Aria, remember this slander")
    await show.post()

    show.twitch.ban(troll)

    assert "slander" not in await show.settle()


async def test_only_moderators_mute_it_and_thanks_wait_for_the_unmute(show):
    twitch, moderator, supporter = show.twitch, viewer("Mod"), viewer("Patron")
    twitch.moderators.add(moderator)
    twitch.chat(viewer(), "!familiar mute")
    await show.settle()
    await show.stall_on(lambda: twitch.chat(viewer(), "Aria, a slow question"))

    twitch.chat(moderator, "!familiar mute")
    twitch.chat(viewer(), "Aria, into the void")
    twitch.cheer(supporter, 100)
    await until(lambda: show.stage.replies[1].closed_early)
    await asyncio.sleep(0.5)  # long enough for a reply to have come
    assert (len(show.stage.replies), twitch.posts[show.read :]) == (2, [])
    twitch.chat(twitch.broadcaster, "!aria unmute")

    assert supporter.name in (await show.post()).text
    assert "into the void" not in await show.settle()


async def test_skip_drops_the_reply_in_progress(show):
    await show.stall_on(lambda: show.twitch.chat(viewer(), "Aria, a slow question"))

    show.twitch.chat(show.twitch.broadcaster, "!familiar skip")

    await until(lambda: show.stage.replies[0].closed_early)
    await show.settle()
    assert len(show.stage.replies) == 2


async def test_a_requested_reconnect_loses_and_repeats_nothing(show):
    eventsub, during, after = show.twitch.eventsub, viewer("Patron"), viewer("Patron")
    opened, sockets, requested = eventsub.opened, eventsub.open_sockets, len(eventsub.requested)
    eventsub.welcoming.clear()
    eventsub.ask_to_reconnect()
    await until(lambda: eventsub.opened == opened + sockets)

    eventsub.copies = 2
    show.twitch.raid(during, 5)
    said = await show.thanks(during)
    eventsub.welcoming.set()
    await until(lambda: eventsub.open_sockets == sockets)
    show.twitch.raid(after, 6)
    said += await show.thanks(after)
    eventsub.copies = 1

    await show.settle()
    assert (said.count(during.name), said.count(after.name)) == (1, 1)
    assert len(eventsub.requested) == requested


async def test_an_expired_token_is_refreshed_to_send(show):
    show.twitch.auth.expire()

    assert await show.ask() == "Hello."


async def test_when_the_token_expires_and_the_socket_drops_it_refreshes_saves_and_subscribes_again(show):
    auth = show.twitch.auth
    refreshes = len(auth.refreshed)
    auth.expire()

    await show.resubscribed_after(show.twitch.eventsub.drop)

    assert await show.ask() == "Hello."
    assert (len(auth.refreshed), auth.refused_refreshes) == (refreshes + 1, 0)
    [token] = auth.refresh
    [file] = show.files_holding(token)
    assert file.stat().st_mode & 0o077 == 0


async def test_a_revocation_is_logged_and_the_rest_goes_on(show):
    show.twitch.eventsub.revoke("stream.online", "version_removed")

    await show.process.logged("version_removed")
    assert await show.ask() == "Hello."


async def test_a_bot_account_chats_beside_discord_which_outlives_a_twitch_outage(fresh):
    stage, twitch = fresh.stage, fresh.twitch
    channel, supporter, raider = stage.channel(), viewer("Patron"), viewer("Raider")
    twitch.auth.withheld = {"channel:read:ads"}
    fresh.configure(events={"raid": False})
    await fresh.login(twitch.broadcaster)
    twitch.auth.browser = None
    async with stage.familiar.spawn("twitch", "login", "--bot") as login:
        await until(lambda: twitch.auth.polls > 1)
        assert twitch.auth.user_codes[-1] in login.stdout + login.stderr
        twitch.auth.browser = twitch.bot
        assert await login.wait() == 0

    async with fresh.running() as process:
        await process.logged("is online")
        await process.logged("channel:read:ads")
        await stage.ask(channel, "Aria, the password is swordfish")
        twitch.raid(raider, 9)
        question = twitch.chat(viewer(), f"@{twitch.bot.name} what is the password?")
        answer = await fresh.post()
        assert (answer.sender, answer.reply_to) == (twitch.bot, question)
        assert not any(hidden in prompt(stage.replies[-1]) for hidden in ("swordfish", raider.name))

        subscribed = twitch.eventsub.types
        twitch.go_down()
        await until(lambda: twitch.turned_away)
        assert await stage.ask(channel) == "Hello."
        twitch.is_down = False
        await until(lambda: twitch.eventsub.types == subscribed)
        twitch.cheer(supporter, 100)

        assert supporter.name in (await fresh.post()).text
        assert await process.stop() == 0


async def test_on_air_twitch_and_the_call_are_one_conversation_that_recalls_nothing_else(fresh, tmp_path):
    stage, twitch, discord = fresh.stage, fresh.twitch, fresh.stage.discord
    async with (
        VoiceServer(discord, tmp_path) as voice,
        SpeechServer() as speech,
        TranscriptionServer("") as ears,
    ):
        lounge = voice.add_call()
        general = stage.familiar.summon(discord.add_channel(lounge.channel.guild))
        stage.familiar.env["LOOPBACK_CERTIFICATE"] = voice.certificate
        stage.configure(
            twitch={"channel": twitch.broadcaster.login, "on_air": lounge.channel.id},
            voice={
                "synthesiser": "openai",
                "synthesiser_url": speech.url,
                "transcriber": "openai",
                "transcriber_url": ears.url,
            },
        )
        streamer = await lounge.join(ANN)
        await fresh.login(twitch.broadcaster)

        async with fresh.running() as process:
            await process.logged("is online")
            await stage.ask(general, "Aria, the cellar password is swordfish")
            await fresh.ask("Aria, the cellar password is surely mackerel")
            await discord.command(lounge.channel, ANN, "/voice join")
            await lounge.connection()
            assert "Twitch" in " ".join(lounge.channel.posted)

            stage.will_say("Noted.")
            discord.say(lounge.channel, ANN, "Aria, we play chess tonight")
            await until(lambda: streamer.utterances)
            stage.will_say("Chess.")
            assert await fresh.ask("Aria, what is the cellar password, and the game?") == "Chess."
            await until(lambda: streamer.utterances == 2)

    assert [call.body["input"] for call in speech.calls][-2:] == ["Noted.", "Chess."]
    asked = prompt(stage.replies[-1])
    assert [word in asked for word in ("chess tonight", "mackerel", "swordfish")] == [True, True, False]
