"""Live delivery through the real graph, in virtual time."""

import asyncio
from itertools import pairwise

from flows.media import Text
from operators.errors import DeliveryError, ModelError
from operators.events import Landed
from operators.model import Retract, Truncated
from operators.text.chunk import split
from sinks.outbox import TextOutbox
from tests.world import now, scene

LIVE = "live_edits = true\n[typing_simulation]\nenabled = false"
OPENING = "The road winds down between the hills, and on "


class Board:
    """A platform whose posts can be edited."""

    def __init__(self, world, *steps, edit_s=0.0, refuses_edits=False):
        self.texts, self.writes = {}, []
        self.edit_s, self.refuses_edits = edit_s, refuses_edits
        self.show_typing, self.react = world.show_typing, world.react
        world.medium = Text(TextOutbox(self, world.history, world.scheduler))
        world.script = lambda request: steps
        world.say("ann", "Aria, go on")

    @property
    def shown(self):
        return list(self.texts.values())

    async def send(self, channel, text, *, nonce, reply_to):
        self.texts[nonce] = text
        self.writes.append((now(), text))
        return nonce

    async def edit_post(self, channel, message_id, text):
        await asyncio.sleep(self.edit_s)
        if self.refuses_edits:
            raise DeliveryError("No.")
        await self.send(channel, text, nonce=message_id, reply_to=None)

    async def delete_post(self, channel, message_id):
        del self.texts[message_id]


@scene(LIVE)
async def test_a_long_reply_grows_within_the_rate_limit_and_rolls_over(world):
    words = [f"word{number} " for number in range(400)]
    board = Board(world, "Aria: ", *(step for word in words for step in (0.05, word)))
    await asyncio.sleep(30)
    assert board.shown == split("".join(words), None)
    assert len(board.shown) == 2
    assert board.writes[0][0] < 2
    assert all(later - earlier >= 1.19 for (earlier, _), (later, _) in pairwise(board.writes))
    assert not any("Aria" in text for _, text in board.writes)
    assert (await world.stored())[1] == ("assistant", "\n\n".join(board.shown))


@scene(LIVE)
async def test_an_edit_in_flight_is_finished_and_recorded_before_the_next_turn(world):
    board = Board(world, OPENING, 2, "to the sea. And ", 20, "never this.", edit_s=2)
    await asyncio.sleep(3)
    world.script = lambda request: ["Yes?"]
    world.say("ann", "Aria, wait")
    await asyncio.sleep(30)
    cut, fresh = board.shown
    assert "to the sea." in cut
    assert [text for _, text in await world.stored()] == ["Aria, go on", cut, "Aria, wait", fresh]
    assert cut in world.calls[-1].text


@scene(LIVE)
async def test_a_refused_edit_leaves_history_as_shown(world):
    board = Board(world, OPENING, 2, "to the sea.", refuses_edits=True)
    await asyncio.sleep(10)
    assert "sea" not in board.shown[0]
    assert (await world.stored())[1:] == [("assistant", board.shown[0])]


@scene(LIVE)
async def test_a_failed_model_leaves_history_as_shown(world):
    board = Board(world, OPENING, 0.5, "to the sea. And ", ModelError("Gone."))
    await asyncio.sleep(10)
    assert (await world.stored())[1:] == [("assistant", board.shown[0])]
    assert world.marked == ["m1"]


@scene(LIVE)
async def test_a_reply_cut_at_the_token_limit_ends_on_a_whole_sentence_and_says_so_to_sinks(world):
    board = Board(world, OPENING, 2, "to the sea. And then it goes ", 2, "on to", Truncated())
    await asyncio.sleep(10)
    assert any("And then" in text for _, text in board.writes)
    assert board.shown == [OPENING + "to the sea."] == [world.reported(Landed)[-1].text]
    assert (await world.stored())[1:] == [("assistant", board.shown[0])]


@scene(LIVE)
async def test_retracted_text_is_taken_back(world):
    board = Board(world, OPENING, 2, Retract(), 3, "Hello.")
    await asyncio.sleep(4)
    assert board.shown == []
    await asyncio.sleep(5)
    assert board.shown == ["Hello."]
    assert (await world.stored())[1:] == [("assistant", "Hello.")]


@scene(LIVE)
async def test_a_marker_never_shows_even_in_part(world):
    board = Board(world, OPENING, 2, "[react: ", 2, "👍", 2, "]", 2, " we go.")
    await asyncio.sleep(15)
    assert board.shown[0].endswith("we go.")
    assert not any("[" in text for _, text in board.writes)
    assert world.marked == [("m1", "👍")]


@scene(LIVE)
async def test_a_platform_that_cannot_edit_gets_the_whole_reply(world):
    world.script = lambda request: [OPENING, 2, "to the sea."]
    world.say("ann", "Aria, go on")
    await asyncio.sleep(5)
    assert [text for _, text in world.landed()] == [OPENING + "to the sea."]
