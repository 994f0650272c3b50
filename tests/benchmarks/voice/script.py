"""The stand-in model's script: each utterance gets its own reply, whichever system asks."""

from itertools import pairwise

from tests.benchmarks.voice.timeline import Utterance
from tests.benchmarks.voice.words import words
from tests.loopback.model import Answer, Call

MODEL = "loopback"
LOOK_AHEAD = 3  # utterances, since a system may miss some
RECOGNISED_SHARE = 0.3  # of an utterance's word pairs


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(words(text)))


class Script:
    """Follows the timeline by the words in each request, because no clock is shared with the system."""

    def __init__(self, utterances: list[Utterance]) -> None:
        self._utterances = utterances
        self._position = 0
        self.calls = [0] * len(utterances)
        self.other_calls = 0

    def __call__(self, call: Call) -> Answer:
        if call.model != MODEL:
            self.other_calls += 1
            return Answer("Nothing to note.")
        last_said = next((each["content"] for each in reversed(call.messages) if each["role"] == "user"), "")
        heard = _pairs(last_said) - _pairs(self._utterances[self._position].text)
        for position in range(len(self._utterances))[self._position + 1 :][:LOOK_AHEAD]:
            pairs = _pairs(self._utterances[position].text)
            if len(pairs & heard) >= min(len(pairs) * RECOGNISED_SHARE, 2):
                self._position = position
                break
        self.calls[self._position] += 1
        return Answer(self._utterances[self._position].reply, first_token_s=0.4, tokens_per_s=50)
