"""The Twitch client against a loopback Twitch: tokens, EventSub, and each happening told once."""

import asyncio
import logging
import sys
from contextlib import asynccontextmanager

import pytest

from flows.config.config import Config
from flows.config.environment import Environment
from flows.config.home import Home
from flows.life import Life
from flows.twitch.client import open_twitch
from operators.errors import DeliveryError, FamiliarError, SettingsError
from operators.messages import Author
from operators.twitch.events import Happening, Removed
from sources.twitch.tokens import SignIn, TokenFile
from sources.twitch.topics import BOT_SCOPES, BROADCASTER_SCOPES
from tests.loopback.twitch import Account, TwitchServer
from tests.loopback.waiting import until

ANN, BOB = Account("Ann"), Account("Bob")


def author(account):
    return Author(f"twitch:{account.id}", account.name)


class Rig:
    def __init__(self, server, root):
        self.server, self.home, self.events = server, Home(root / "aria"), []
        self.home.create()
        self.environment = Environment(_env_file=None, **{k.lower(): v for k, v in server.env.items()})
        self.configure()
        self.sign_in("broadcaster")

    def configure(self, more="", channel="streamer"):
        self.home.character_file.write_text(f'[twitch]\nchannel = "{channel}"\n{more}')

    def sign_in(self, role, without=None):
        account = getattr(self.server, role)
        scopes = [s for s in (BOT_SCOPES if role == "bot" else BROADCASTER_SCOPES) if s != without]
        grant = self.server.auth.issue(account, scopes)
        TokenFile(self.home.path, role).write(SignIn(user_id=account.id, login=account.login, grant=grant))

    @asynccontextmanager
    async def opened(self):
        async with asyncio.TaskGroup() as tasks:
            self.life = life = Life(tasks)
            async with life.closing:
                yield await open_twitch(life, self.environment, Config(self.home))

    @asynccontextmanager
    async def serving(self):
        async with self.opened() as twitch:
            twitch.events.subscribe(self.events.append)
            self.life.background(twitch.serve())
            await until(lambda: twitch.health() == "connected" or self.life.error)
            yield twitch

    async def heard(self):
        """Everything since the last call, up to a marker that is sent now."""
        marker = self.server.chat(self.server.broadcaster, "!marker")
        await until(lambda: any(getattr(event, "id", None) == marker for event in self.events))
        events = [event for event in self.events if getattr(event, "id", None) != marker]
        self.events.clear()
        return events


@pytest.fixture
async def rig(tmp_path):
    async with TwitchServer() as server:
        yield Rig(server, tmp_path)


async def test_each_happening_comes_once(rig):
    server = rig.server
    rig.configure('redemptions = ["ask THE raven"]')
    async with rig.serving():
        server.eventsub.copies = 2
        server.follow(ANN)
        server.gift(None, [ANN, BOB])
        server.resub(ANN, 7, "back", lapsed=True)
        cheer, anonymous = server.cheer(BOB, 100, "hi"), server.cheer(None, 5)
        server.redeem(ANN, "Hydrate")
        server.redeem(ANN, "Ask the Raven", "why?")
        redemption = list(server.messages)[-1]
        server.raid(BOB, 12)
        server.go_offline()

        assert await rig.heard() == [
            Happening(kind="follow", author=author(ANN)),
            Happening(kind="gift", amount=2),
            Happening(kind="resub", author=author(ANN), amount=7, text="back"),
            Happening(kind="cheer", author=author(BOB), amount=100, text="Cheer100 hi", message_id=cheer),
            Happening(kind="cheer", amount=5, text="Cheer5", message_id=anonymous),
            Happening(
                kind="redemption",
                author=author(ANN),
                title="Ask the Raven",
                text="why?",
                message_id=redemption,
            ),
            Happening(kind="raid", author=author(BOB), amount=12),
            Happening(kind="offline"),
        ]


async def test_a_removal_never_overtakes_a_message_that_waits_for_its_twin(rig):
    rig.configure('redemptions = ["Ask"]')
    async with rig.serving():
        rig.server.redeem(ANN, "Not chosen", "rude")
        rig.server.ban(ANN)

        chat, removed = await rig.heard()
        assert (chat.text, removed) == ("rude", Removed(author_id=author(ANN).id))


async def test_switches_and_missing_scopes_drop_only_their_own_subscriptions(rig, caplog):
    server = rig.server
    rig.configure("events = {raid = false, ad_start = false}")
    rig.sign_in("broadcaster", without="bits:read")
    server.moderators.add(BOB)
    async with rig.serving():
        server.chat(BOB, "!mute")
        server.ad_break("0")
        await until(lambda: rig.events[2:])

        order, *ad = await rig.heard()
        assert (order.text, order.is_moderator) == ("!mute", True)
        assert ad == [Happening(kind="ad_start"), Happening(kind="ad_end")]  # one topic tells both
        assert not {"channel.raid", "channel.cheer"} & set(server.eventsub.requested)
        assert "bits:read" in caplog.text


async def test_malformed_frames_and_other_channels_cost_only_themselves(rig):
    server = rig.server
    async with rig.serving():
        [session] = server.eventsub.sessions.values()
        session.outbox.put_nowait({"metadata": 3})
        for topic in ("channel.chat.message", "channel.chat.message_delete", "channel.cheer"):
            server.eventsub.emit(topic, {"bits": "many"})
        server.chat(ANN, "elsewhere", source_broadcaster_user_id="9")
        server.chat(ANN, "here", source_broadcaster_user_id=server.broadcaster.id)

        assert [event.text for event in await rig.heard()] == ["here"]


async def test_as_the_broadcaster_it_drops_its_echoes_and_hears_the_streamer(rig):
    server = rig.server
    async with rig.serving() as twitch:
        ours = await twitch.say("Hello.", None)
        theirs = server.chat(server.broadcaster, "Hello.")
        server.chat(ANN, "to the streamer", reply_to=theirs)
        server.chat(ANN, "to the familiar", reply_to=ours)

        heard = await rig.heard()
        assert [(chat.login, chat.addressed) for chat in heard] == [
            ("streamer", False),
            ("ann", False),
            ("ann", True),
        ]
        assert heard[0].id == theirs
        assert twitch.is_privileged


async def test_a_bot_has_its_own_socket_and_learns_its_role_from_its_echo(rig):
    server = rig.server
    rig.sign_in("bot")
    server.vips.add(server.bot)
    async with rig.serving() as twitch:
        assert (len(server.eventsub.sessions), twitch.is_privileged) == (2, False)
        await twitch.say("Hello.", None)
        server.chat(ANN, "hi @RavenBot!")
        server.chat(ANN, "hi @RavenBotFan")

        assert [chat.addressed for chat in await rig.heard()] == [True, False]
        assert twitch.is_privileged


async def test_only_a_message_that_surely_did_not_land_is_a_delivery_error(rig):
    async with rig.serving() as twitch:
        rig.server.fail_next, rig.server.drop_next = [403, 429, 502], ["automod_held"]
        errors = []
        for _ in range(4):
            with pytest.raises(FamiliarError) as caught:
                await twitch.say("Hello.", None)
            errors.append(caught.value)

    assert [isinstance(error, DeliveryError) for error in errors] == [True, True, False, True]
    assert "automod_held" in str(errors[-1])


async def test_a_flood_across_a_requested_reconnect_is_heard_whole_and_in_order(rig):
    server, eventsub = rig.server, rig.server.eventsub
    async with rig.serving():
        requested = len(eventsub.requested)
        eventsub.ask_to_reconnect()
        sent = []
        for number in range(600):
            sent.append(server.chat(ANN, str(number)))
            await asyncio.sleep(0)

        assert [chat.id for chat in await rig.heard()] == sent
        assert (eventsub.opened, len(eventsub.requested)) == (2, requested)


async def test_it_waits_out_an_outage_and_subscribes_again_with_a_new_token(rig, caplog):
    caplog.set_level(logging.DEBUG)
    server = rig.server
    async with rig.serving() as twitch:
        types, secrets = server.eventsub.types, [*server.auth.access, *server.auth.refresh]
        server.go_down()
        server.auth.expire()
        await until(lambda: server.turned_away)
        assert twitch.health() == "reconnecting"
        server.is_down = False
        await until(lambda: twitch.health() == "connected")

        assert server.eventsub.types == types
    file = TokenFile(rig.home.path, "broadcaster")
    assert [file.read().grant.refresh_token] == list(server.auth.refresh)
    assert file.path.stat().st_mode & 0o077 == 0
    assert not any(secret in caplog.text for secret in (*secrets, *server.auth.access, *server.auth.refresh))


async def test_two_clients_of_one_folder_spend_a_refresh_token_once(rig):
    async with rig.opened() as one, rig.opened() as other:
        rig.server.auth.expire()
        await asyncio.gather(one.identify(), one.identify(), other.identify())

    assert (len(rig.server.auth.refreshed), rig.server.auth.refused_refreshes) == (1, 0)


async def test_a_refresh_outlives_its_caller_and_the_shutdown(rig):
    file, auth = TokenFile(rig.home.path, "broadcaster"), rig.server.auth
    auth.expire()
    async with rig.opened() as twitch, file.locked():
        tasks = asyncio.all_tasks()
        caller = asyncio.create_task(twitch.identify())
        await until(lambda: any("renew" in repr(task) for task in asyncio.all_tasks() - tasks))
        caller.cancel()

    assert len(auth.refreshed) == 1
    assert [file.read().grant.refresh_token] == list(auth.refresh)


@pytest.mark.parametrize("noticed_by", ["revocation", "sending"])
async def test_a_dead_sign_in_stops_it_with_the_remedy(rig, noticed_by):
    async with rig.serving() as twitch:
        rig.server.auth.forget(rig.server.broadcaster)
        if noticed_by == "revocation":
            rig.server.eventsub.revoke("channel.cheer")
        else:
            with pytest.raises(DeliveryError):
                await twitch.say("Hello.", None)

        assert "familiar twitch login" in str(await until(lambda: rig.life.error))


async def test_an_unknown_channel_is_the_operators_to_mend(rig):
    rig.configure(channel="nobody")
    async with rig.serving():
        assert isinstance(rig.life.error, SettingsError)
        assert "nobody" in str(rig.life.error)


async def familiar(rig, *arguments):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", "from flows.cli import main; main()", *arguments),
        cwd=rig.home.path,
        env=rig.server.env | {"FAMILIAR_HOME": str(rig.home.path.parent)},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    return (await process.communicate())[0].decode()


async def test_login_sets_the_channel_and_checks_the_account(rig):
    rig.home.character_file.write_text("# mine\n")

    await familiar(rig, "twitch", "login")
    assert Config(rig.home).settings.twitch.channel == "streamer"
    assert "# mine" in rig.home.character_file.read_text()

    assert "That was the broadcaster" in await familiar(rig, "twitch", "login", "--bot")
    assert not TokenFile(rig.home.path, "bot").path.exists()


async def test_doctor_names_a_missing_scope(rig):
    rig.sign_in("broadcaster", without="bits:read")

    report = await familiar(rig, "doctor")

    assert "ok    Twitch sign-in" in report
    assert "FAIL  Twitch scopes: channel.cheer is off" in report
