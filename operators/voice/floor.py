"""Who has the floor: turn what an ear hears into the graph's inputs, and hold the familiar's voice meanwhile."""

import secrets
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

import regex
from pydantic import Field
from reactivex import Observable
from reactivex.subject import BehaviorSubject, Subject

from operators.messages import Author, Channel, Deleted, Input, Interrupt, Message
from operators.settings import Settings
from operators.voice.hearing import Finished, Heard, Transcribed, Voiced
from operators.voice.speak import Mouth

MAX_PUT_OFF = 20

_ASIDE = regex.compile(r"\[.*?\]|\(.*?\)|\*.*?\*")  # how transcribers write a laugh or a cough
_WORD = regex.compile(r"[\w']+")
_SOUND = regex.compile(r"m+h*m*|h+m+|u+h*m+|u+h+|h+u+h+|a+h+|o+h+|e+h+|er+m?|a?(?:h+[ae]+){2,}h?|h+a+h?|heh")


class TurnTaking(Settings):
    lull_s: float = Field(2.0, ge=0, le=600)  # in a group, the quiet before it considers joining in
    long_burst_s: float = Field(1.5, gt=0)  # speech that cancels a turn before its words are known
    interrupt_tolerance: float = Field(0.0, ge=0)  # seconds of speech that it talks through
    backchannels: tuple[str, ...] = (
        "yeah",
        "yep",
        "okay",
        "ok",
        "right",
        "sure",
        "wow",
        "nice",
        "cool",
        "i see",
    )


@dataclass(slots=True)
class _Burst:
    speaker: Author
    time: datetime
    over_reply: bool  # it began while the familiar was speaking
    id: str = field(default_factory=lambda: f"voice-{secrets.token_hex(8)}")
    speech_s: float = 0.0
    text: str = ""  # if it holds real words
    told: str = ""  # what the graph has been given
    told_at_s: float = 0.0
    has_cut_in: bool = False  # since then


class Floor:
    """A burst enters the graph at its first pause, and again under the same id whenever it has said more.

    So the model starts early, `switch_map` discards a reply to half a sentence, and history ends up with the whole.
    """

    def __init__(
        self,
        channel: Channel,
        settings: Callable[[], TurnTaking],
        mouth: Mouth,
        is_alone: Callable[[], bool],
        now: Callable[[], datetime],
    ) -> None:
        self.inputs: Subject[Input] = Subject()
        self._channel, self._settings, self._mouth = channel, settings, mouth
        self._is_alone, self._now = is_alone, now
        self._bursts: dict[str, _Burst] = {}
        self._put_off: deque[_Burst] = deque(maxlen=MAX_PUT_OFF)
        self._awaits_words = BehaviorSubject(False)

    @property
    def is_free(self) -> bool:
        return not self._bursts and not self._put_off

    def ready(self) -> Observable[bool]:
        """Emit once it is worth starting a turn: not while a burst that has cut in has yet to be transcribed."""
        return self._awaits_words.filter(lambda waits: not waits).take(1)

    def hear(self, event: Heard) -> None:
        if (burst := self._bursts.get(event.speaker.id)) is None:
            burst = self._bursts[event.speaker.id] = _Burst(
                event.speaker, self._now(), self._mouth.is_speaking
            )
        match event:
            case Voiced():
                burst.speech_s = event.speech_s
            case Transcribed():
                backchannels = self._settings().backchannels if burst.over_reply else ()
                burst.text = event.text.strip() if has_words(event.text, backchannels) else ""
            case Finished():
                self._put_off.append(self._bursts.pop(event.speaker.id))
        self.review()

    def review(self) -> None:
        """Act on the bursts as they now stand. Call it also when the familiar starts or stops speaking."""
        for burst in (*self._put_off, *self._bursts.values()):
            if not self._talks_through(burst):
                self._tell(burst)
        self._put_off = deque((each for each in self._put_off if each.text != each.told), MAX_PUT_OFF)
        self._mouth.hold(not all(map(self._talks_through, self._bursts.values())))
        self._awaits_words.on_next(any(burst.has_cut_in for burst in self._bursts.values()))

    def _talks_through(self, burst: _Burst) -> bool:
        return (
            burst.over_reply
            and self._mouth.is_speaking
            and burst.speech_s < self._settings().interrupt_tolerance
        )

    def _tell(self, burst: _Burst) -> None:
        if burst.text != burst.told:
            burst.told, burst.told_at_s, burst.has_cut_in = burst.text, burst.speech_s, False
            self.inputs.on_next(self._input(burst))
        elif not burst.has_cut_in and burst.speech_s - burst.told_at_s >= self._settings().long_burst_s:
            burst.has_cut_in = True
            self._awaits_words.on_next(True)
            self.inputs.on_next(Interrupt(self._channel))

    def _input(self, burst: _Burst) -> Input:
        if not burst.text:  # on second hearing, there were no words
            return Deleted(self._channel.id, frozenset({burst.id}))
        return Message(
            channel=self._channel,
            id=burst.id,
            author=burst.speaker,
            text=burst.text,
            time=burst.time,
            addressed=self._is_alone(),
        )


def has_words(transcript: str, backchannels: tuple[str, ...] = ()) -> bool:
    """Whether there is more to it than sounds and the given phrases."""
    rest = " ".join(
        word for word in _WORD.findall(_ASIDE.sub(" ", transcript.lower())) if not _SOUND.fullmatch(word)
    )
    phrases = [each.lower() for each in backchannels] or [" "]
    return bool(regex.sub(r"\b\L<phrases>\b", "", rest, phrases=phrases).strip())
