"""Proxies, bots, access lists, markup and downtime, through the real process."""

import pytest
from aiohttp import web

from tests.loopback.discord import User
from tests.loopback.discord.rest import Rest
from tests.loopback.stage import ANN, BOB, prompt, staged

pytestmark = pytest.mark.asyncio(loop_scope="session")
KIRA = User("Kira", webhook=True)
PLURALKIT = 466378653216014359


@pytest.mark.parametrize("delete_first", [True, False])
@pytest.mark.parametrize("answered", [True, False])
async def test_a_proxied_message_is_one_turn_with_one_answer(stage, delete_first, answered):
    channel, discord = stage.channel(), stage.discord
    original = discord.say(channel, ANN, "k: Aria, a riddle")
    if answered:
        await channel.post()
        await stage.settle()
    acts = [lambda: discord.say(channel, KIRA, "Aria, a riddle"), lambda: discord.delete(original)]
    for act in acts[:: -1 if delete_first else 1]:
        act()
    await channel.post()
    await stage.settle()
    assert channel.posted == ["Hello."]

    await stage.ask(channel)
    assert prompt(stage.replies[-1]).count("a riddle") == 1
    assert "Kira: Aria, a riddle" in prompt(stage.replies[-1])


async def test_blocks_cover_users_roles_and_their_proxies(stage):
    channel, cy = stage.channel(), User("Cy")
    muted = stage.discord.add_role(channel.guild, "Muted", [BOB])
    stage.familiar.summon(channel, access={"blocked_users": [cy.id], "blocked_roles": [muted.id]})
    assert await stage.ignores(channel, BOB)
    assert await stage.ignores(channel, cy, "k: Aria, hi")
    assert await stage.ignores(channel, KIRA, "Aria, hi")
    assert await stage.ask(channel) == "Hello."


async def test_an_allowed_bot_gets_a_few_rounds_until_a_person_speaks(stage):
    clank = User("Clank", bot=True)
    channel = stage.channel(access={"allowed_bots": [clank.id], "max_bot_rounds": 1})
    await stage.ask(channel, author=clank)
    assert await stage.ignores(channel, clank)
    await stage.ask(channel)
    assert await stage.ask(channel, author=clank) == "Hello."


async def test_markup_and_replies_are_readable(stage):
    channel = stage.channel()
    remark = stage.discord.say(channel, BOB, "rain")
    stage.discord.say(channel, ANN, "Aria <a:wave:123> <t:86400:R>", reply_to=remark)
    await channel.post()
    assert "[replying to Bob]" in prompt(stage.replies[-1])
    assert "Aria :wave: 1970-01-02 00:00 UTC" in prompt(stage.replies[-1])


async def test_stickers_and_forwards_are_readable_and_a_forward_starts_no_turn(stage):
    channel, discord = stage.channel(), stage.discord
    source = discord.say(discord.add_channel(), BOB, f"Aria, see <#{channel.id}> <:map:1>", sticker="Owl")
    discord.say(channel, ANN, "", forwarded=source)
    discord.say(channel, BOB, "", sticker="Wave")
    await stage.settle()
    assert not stage.replies
    await stage.ask(channel)
    assert "Ann: [forwarded: Aria, see #general :map: [sticker: Owl]]" in prompt(stage.replies[-1])
    assert "Bob: [sticker: Wave]" in prompt(stage.replies[-1])


@pytest.mark.parametrize("delete_first", [True, False])
async def test_a_repost_can_be_edited_and_deleted(stage, delete_first):
    channel, discord = stage.channel(), stage.discord
    original = discord.say(channel, ANN, "k: the key is brass")
    if delete_first:
        discord.delete(original)
    repost = discord.say(channel, KIRA, "the key is brass")
    if not delete_first:
        discord.delete(original)
    discord.edit(repost, "the key is iron")
    await stage.ask(channel)
    assert "Kira: the key is iron" in prompt(stage.replies[-1])
    assert "brass" not in prompt(stage.replies[-1])
    discord.delete(repost)
    await stage.ask(channel)
    assert "the key" not in prompt(stage.replies[-1])


async def test_an_opt_out_covers_the_persons_proxy(stage):
    channel, discord, shy = stage.channel(), stage.discord, User("Shy")
    await discord.command(channel, shy, "/memory optout")
    discord.delete(discord.say(channel, shy, "k: Aria, marzipan"))
    repost = discord.say(channel, User("Kira", webhook=True, application_id=PLURALKIT), "Aria, marzipan")
    discord.edit(repost, "Aria, more marzipan")
    await stage.settle()
    await stage.ask(channel)
    assert ["marzipan" in prompt(call) for call in stage.replies] == [False]


@pytest.mark.parametrize("opted_out", [True, False])
async def test_a_message_split_among_characters_stays_its_authors(stage, opted_out):
    channel, discord, player = stage.channel(), stage.discord, User("Player")
    lines = {
        "Kira": "The marzipan is in the cellar, behind the third barrel.",
        "Jo": "So is the nougat, I hear.",
    }
    if opted_out:
        await discord.command(channel, player, "/memory optout")
    original = discord.say(channel, player, "k: {Kira}\nj: {Jo}".format(**lines))
    for name, line in lines.items():
        discord.say(channel, User(name, webhook=True, application_id=PLURALKIT), line)
    discord.delete(original)
    await stage.ask(channel)
    said = "".join(f"{name}: {line}\n" for name, line in lines.items()) * (not opted_out)
    assert stage.replies[-1].messages[-1]["content"] == f"{said}Ann: Aria, hello?"
    await discord.command(channel, player, "/memory forget")
    await stage.ask(channel)
    assert "nougat" not in prompt(stage.replies[-1])


async def test_with_no_original_only_a_known_proxys_post_is_heard(stage):
    channel = stage.channel()
    assert await stage.ignores(channel, User("Feed", webhook=True, application_id=1))
    await stage.ask(channel, "Aria, a riddle", User("Kira", webhook=True, application_id=PLURALKIT))
    assert "Kira: Aria, a riddle" in prompt(stage.replies[-1])


@pytest.mark.parametrize("key", ["blocked_channels", "allowed_channels"])
async def test_channel_lists_cover_threads(stage, key):
    listed, other = stage.channel(), stage.channel()
    for channel in (listed, other):
        stage.familiar.summon(channel, access={key: [listed.id]})
    places = (listed, stage.discord.add_thread(listed), other)
    blocks = key == "blocked_channels"
    assert [await stage.ignores(place) for place in places] == [blocks, blocks, not blocks]


async def test_allow_lists_admit_a_user_or_a_role_unless_blocked(stage):
    channel, cy, dee = stage.channel(), User("Cy"), User("Dee")
    players = stage.discord.add_role(channel.guild, "Players", [BOB, dee])
    lists = {"allowed_users": [ANN.id], "allowed_roles": [players.id], "blocked_users": [dee.id]}
    stage.familiar.summon(channel, access=lists)
    assert [await stage.ignores(channel, user) for user in (cy, dee, ANN, BOB)] == [True, True, False, False]


async def test_it_catches_up_after_downtime_but_not_on_what_is_stale_or_forgotten(tmp_path):
    async with staged(tmp_path) as stage:
        discord, zed = stage.discord, User("Zed")
        fresh, stale, erased = stage.channel(), stage.channel(), stage.channel()
        async with stage.familiar.running():
            discord.say(fresh, BOB, "morning", age_s=900)  # the quietest channel is caught up on last
            discord.say(stale, BOB, "morning", age_s=600)
            discord.say(erased, BOB, "morning")
            discord.say(erased, zed, "I breed quokkas")
            await stage.settle()
            await discord.command(erased, zed, "/memory forget")
        discord.say(erased, BOB, "the well is dry")
        discord.say(stale, ANN, "Aria, are you up?", age_s=300)
        discord.say(fresh, BOB, "the bridge fell")
        discord.say(fresh, ANN, "Aria, what now?")
        async with stage.familiar.running():
            await fresh.post()
            await stage.settle()
            assert (len(stage.replies), stale.posts) == (1, [])
            assert "Bob: the bridge fell\nAnn: Aria, what now?" in prompt(stage.replies[-1])
            await stage.ask(stale)
            assert "are you up?" in prompt(stage.replies[-1])
            await stage.ask(erased)
            assert "the well is dry" in prompt(stage.replies[-1])
            assert "quokkas" not in prompt(stage.replies[-1])


class RestWithoutRoles(Rest):
    """Like Discord, it gives an author's roles in no history, but only when asked for the member."""

    def routes(self):
        return [
            *super().routes(),
            web.get("/api/v10/guilds/{guild}/members/{user}", self._serve(self.member)),
        ]

    def history(self, call):
        return [{key: each[key] for key in each.keys() - {"member"}} for each in super().history(call)]

    def member(self, call):
        guild = next(each for each in self.world.guilds if str(each.id) == call.path["guild"])
        return guild.member_payload(next(user for user in (ANN, BOB) if str(user.id) == call.path["user"]))


async def test_catching_up_leaves_out_a_blocked_role(tmp_path, monkeypatch):
    monkeypatch.setattr("tests.loopback.discord.server.Rest", RestWithoutRoles)
    async with staged(tmp_path) as stage:
        discord, channel = stage.discord, stage.channel()
        muted = discord.add_role(channel.guild, "Muted", [BOB])
        stage.familiar.summon(channel, access={"blocked_roles": [muted.id]})
        async with stage.familiar.running():
            discord.say(channel, ANN, "morning", age_s=60)
            await stage.settle()
        discord.say(channel, BOB, "Aria, buy my turnips")
        discord.say(channel, ANN, "Aria, what now?")
        async with stage.familiar.running():
            await channel.post()
        assert stage.replies[-1].messages[-1]["content"] == "Ann: morning\nAnn: Aria, what now?"
