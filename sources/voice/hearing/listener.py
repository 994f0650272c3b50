"""Cut one speaker's audio into bursts, whether silence comes as samples or as no audio at all."""

from collections.abc import Callable

from reactivex.disposable import SerialDisposable

from operators.bridge import seconds
from operators.messages import Author
from operators.voice.hearing import HEARING_RATE
from operators.voice.transcriber import Dictation
from sources.voice.hearing.burst import BYTES_PER_S, Burst, Surroundings
from sources.voice.hearing.silero import FRAME, VoiceDetector

LEAD_IN_BYTES = int(0.4 * BYTES_PER_S)  # kept from before an onset, for the soft start of a word
JITTER_S = 0.04  # audio may be this late before it counts as a pause
MIN_GAP_S, MAX_GAP_S = 0.15, 0.5  # a gap is filled with so much silence; a shorter one may be only delay


class Listener:
    def __init__(
        self, detector: VoiceDetector, dictate: Callable[[], Dictation], around: Surroundings
    ) -> None:
        self.heard_at = seconds(around.scheduler)
        self._detector = detector
        self._dictate = dictate
        self._around = around
        self._lead_in = b""
        self._burst: Burst | None = None
        self._watch = SerialDisposable()

    def hear(self, speaker: Author, pcm: bytes) -> None:
        scheduler, length_s = self._around.scheduler, len(pcm) / BYTES_PER_S
        now = seconds(scheduler)
        gap_s, self.heard_at = now - self.heard_at - length_s, now
        if gap_s >= MIN_GAP_S:
            pcm = bytes(2 * int(min(gap_s, MAX_GAP_S) * HEARING_RATE)) + pcm
        for start in range(0, len(pcm), 2 * FRAME):
            self._take(speaker, pcm[start : start + 2 * FRAME])
        if (burst := self._burst) and burst.is_open:
            patience_s = max(self._around.settings.pause_in_force_s, length_s + JITTER_S)
            self._watch.disposable = scheduler.schedule_relative(
                patience_s, lambda *_: burst.pause(patience_s)
            )

    def close(self) -> None:
        self._watch.dispose()
        if self._burst:
            self._burst.abandon()

    def _take(self, speaker: Author, pcm: bytes) -> None:
        """At most one frame's worth."""
        is_voiced = next(self._detector.frames(pcm), None)
        if not (self._burst and self._burst.is_open):
            self._lead_in = (self._lead_in + pcm)[-LEAD_IN_BYTES:]
            if not is_voiced:
                return
            self._burst = Burst(speaker, self._dictate(), self._around, self._burst)
            pcm, self._lead_in = self._lead_in, b""
        self._burst.add(pcm)
        if is_voiced is not None:
            self._burst.frame(is_voiced)
