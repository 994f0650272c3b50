"""Proxies, bots, access lists, markup and downtime, through the real process."""

import pytest

from tests.loopback.discord import User
from tests.loopback.stage import ANN, BOB, prompt, staged

pytestmark = pytest.mark.asyncio(loop_scope="session")
KIRA = User("Kira", webhook=True)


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


async def test_it_catches_up_after_downtime(tmp_path):
    async with staged(tmp_path) as stage:
        channel = stage.channel()
        async with stage.familiar.running():
            await stage.ask(channel)
        stage.discord.say(channel, BOB, "the bridge fell")
        stage.discord.say(channel, ANN, "Aria, what now?")
        async with stage.familiar.running():
            await channel.post(2)
        assert "Bob: the bridge fell\nAnn: Aria, what now?" in prompt(stage.replies[-1])
