"""The familiar's voice on its way out: a buffer that a player pulls frames from, and a record of what was heard."""

import asyncio
import secrets
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Sequence

from reactivex.subject import Subject

from operators.events import Landed, Speaking
from operators.turn.turn import Turn
from operators.voice.speech import FRAME_BYTES, SPEECH_RATE, Play, Speech
from sinks.store.history import HistoryStore

_BYTES_A_SECOND = SPEECH_RATE * 2


class Playback:
    """The `Mouth` of one call. Only `_read` runs on the player's thread."""

    def __init__(self, play: Play, history: HistoryStore) -> None:
        self.changes: Subject[None] = Subject()  # of `is_speaking`
        self.history = history
        self.held = False
        self._play = play
        self._reply: _Reply | None = None

    @property
    def is_speaking(self) -> bool:
        return self._reply is not None and self._reply.has_begun and not self._reply.stopped

    def hold(self, held: bool) -> None:
        if held != self.held:
            self.held = held
            if self._reply and not held:
                self._reply.resume()

    def begin(self, turn: Turn, *, recorded: bool) -> "_Reply":
        self._reply = _Reply(turn, self, recorded)
        return self._reply

    def wake(self) -> None:
        if not self.held:
            self._play(self._read)

    def _read(self) -> bytes | None:
        reply = self._reply
        return reply.read() if reply and not self.held else None


class _Reply:
    def __init__(self, turn: Turn, playback: Playback, recorded: bool) -> None:
        self._is_recorded = recorded
        self.has_begun = self.stopped = False
        self._turn, self._playback = turn, playback
        self._id = f"voice-{secrets.token_hex(8)}"
        self._loop = asyncio.get_running_loop()
        self._moved = asyncio.Event()
        self._lock = threading.Lock()
        # Positions are offsets into the audio.
        self._audio = bytearray()
        self._position = self._furthest = 0
        self._words: list[str] = []
        self._word_middles: list[int] = []
        self._word_ends = [0]
        self._clause_ends: list[int] = []
        self._uncaptioned: deque[tuple[int, str]] = deque()  # clauses, by where they start
        self._has_landed = False
        self._recorded = self._clauses_recorded = 0

    def add(self, words: Sequence[str], speech: Speech) -> None:
        with self._lock:
            start = previous = len(self._audio)
            self._audio += speech.pcm + bytes(-len(speech.pcm) % FRAME_BYTES)
            for word, end_s in zip(words, speech.word_ends_s, strict=True):
                end = min(len(self._audio), max(previous, start + int(end_s * SPEECH_RATE) * 2))
                self._words.append(word)
                self._word_middles.append((previous + end) // 2)
                self._word_ends.append(previous := end)
            self._uncaptioned.append((start, " ".join(words)))
            self._clause_ends.append(len(self._audio))
        self._playback.wake()

    def read(self) -> bytes | None:
        with self._lock:
            if self.stopped or self._position >= len(self._audio):
                return None
            frame = bytes(self._audio[self._position : self._position + FRAME_BYTES])
            self._position += FRAME_BYTES
            self._furthest = max(self._furthest, self._position)
            self.has_begun = True
            self._loop.call_soon_threadsafe(self._advance)
            return frame

    def resume(self) -> None:
        with self._lock:
            if self._position < len(self._audio):
                boundary = self._word_ends[bisect_right(self._word_ends, self._position) - 1]
                self._position = boundary - boundary % FRAME_BYTES
        self._moved.set()
        self._playback.wake()

    async def down_to(self, seconds: float) -> None:
        await self._until(lambda: len(self._audio) - self._position <= seconds * _BYTES_A_SECOND)

    async def finish(self) -> None:
        await self._until(
            lambda: self._position >= len(self._audio) and (self.has_begun or not self._playback.held)
        )
        self.stop()

    def stop(self) -> None:
        with self._lock:
            if self.stopped:
                return
            self.stopped = True
        self._note_heard(record=True)
        if self._recorded:
            self._turn.report(Landed(message_id=self._id, text=" ".join(self._words[: self._recorded])))
        self._loop.call_soon(self._playback.changes.on_next, None)  # not from within the graph's own call

    def _advance(self) -> None:
        if not self.stopped:
            while self._uncaptioned and self._uncaptioned[0][0] < self._furthest:
                self._turn.report(Speaking(text=self._uncaptioned.popleft()[1]))
            clauses = bisect_right(self._clause_ends, self._furthest)
            self._note_heard(record=clauses > self._clauses_recorded)  # a crash loses a clause at most
            self._clauses_recorded = clauses
            self._moved.set()

    def _note_heard(self, *, record: bool) -> None:
        """A word is heard once half of it has played."""
        heard = (
            bisect_right(self._word_middles, self._furthest) if self.has_begun and self._is_recorded else 0
        )
        if heard and not self._has_landed:
            self._has_landed = True
            self._turn.state.land(self._turn.messages)
        if record and heard > self._recorded:
            self._recorded = heard
            self._playback.history.record_speech(self._turn, self._id, " ".join(self._words[:heard]))

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._moved.clear()
            await self._moved.wait()
