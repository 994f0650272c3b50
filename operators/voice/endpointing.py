"""Judge from a transcript whether its speaker has more to say."""

import regex

from operators.voice.transcriber import Reading

MIN_CLOSURE = 0.3

_TRAILS_OFF = regex.compile(r"(\.\.|[…,;:，、\p{Dash}])$")
# English words that hardly end a sentence, and those that end only a question ("What is it for?").
_NEVER_LAST = regex.compile(
    r"a|an|the|my|your|our|their|its|every|and|or|but|because|if|unless|although|whether|than|very"
    r"|i|i'm|(i|you|we|they|he|she)'(ll|ve|d|re)|u+[hm]+|e+rm?"
)
_LAST_IN_QUESTIONS = regex.compile(r"of|to|for|with|from|at|into|as|about|we|they|he|she")


def breaks_off(reading: Reading, language: str) -> bool:
    """Transcribers put a full stop on nearly anything, so the last word and their confidence count too."""
    text = reading.text.lower().replace("’", "'")
    words = regex.findall(r"[\w'-]+", text)
    if not words:
        return False
    if _TRAILS_OFF.search(text) or reading.closure < MIN_CLOSURE:
        return True
    is_asked = text.endswith("?")
    dangles = _NEVER_LAST.fullmatch(words[-1]) or (not is_asked and _LAST_IN_QUESTIONS.fullmatch(words[-1]))
    return language.startswith("en") and bool(dangles)
