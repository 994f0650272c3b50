"""Keeps of a streaming reply only what should be read aloud."""

import regex

_CONTEXT_CHARS = 16

# Each alternative ends on a character that it has seen, so more text cannot change a match.
_MARKUP = regex.compile(
    r"""(?P<fence> `{3,9} (?=[^`]) )
      | (?<!\w) (?: https?:// | www\. ) [^\s<>]{1,2000}? (?= [.,;:!?)*_"”]{0,4} \s )
      | < (?: [@\#:/] | a: | t: | https?: ) [^\s<>]{1,2000} >  # Discord's mentions, emoji and quiet links
      | (?<!\S) (?: :[a-z_][\w+-]{1,32}: | (?: [:;]-?[()DPp3] | <3 ) (?=\W) )
      | (?<=\n[ ]*) (?: \#{1,6} | -\# | >{1,3} | [-+•] ) [ ]
      | \[ (?P<label> [^\]\n]{0,400} ) \]\( [^)\s]{0,2000} (?: \) | (?=\s) )
      | (?: [\[【] [^\]】\n]{0,400} (?: [\]】] (?=[^(]) | (?=\n) ) )
      | (?: [(（] (?P<aside> [^)）\n]{0,400} ) (?: [)）] | (?=\n) )
          | (?<![\p{Cased}\d*_]) (?P<mark>[*_]) (?P<aside> [^\s*_] (?: \*\*[^*\n]{1,99}\*\* | (?!(?P=mark)). ){0,400}? )
            (?: (?P=mark) (?=[^*]) | (?=\n) )
        ) (?= [ ]? (?P<next> [^ ] | (?<=[ ])[ ] ) )""",
    regex.VERBOSE,
)
_SILENT = regex.compile(
    r"[*`~|\\\[\]\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\p{Cs}"
    r"\u200d\u20e3\ufe0e\ufe0f\U000e0020-\U000e007f\x00-\x08\x0e-\x1b]"
)
_GESTURE = regex.compile(
    r"(?:\w+ly )?(?:sigh|laugh|chuckl|giggl|smil|grin|smirk|nod|shrug|wink|cough|gasp|groan|yawn|blush|frown"
    r"|paus|whisper|sniff|snort|purr|lean|wav|blink|scoff|gulp|clear)(?:e?s|[dgn]?ing)\b"
    r"|(?:sigh|gasp|cough|pause|laughter)$",
    regex.IGNORECASE,
)
_VERB = regex.compile(r"(?!(?:this|yes|his|hers|is|was|has|does|us|always|yours|ours)\b)\p{Ll}+(?:s|ing)\b")
_BETWEEN_SENTENCES = regex.compile(r"[\n\p{Sentence_Terminal}…\"”」]\W*$(?<![\"“])")
_AFTER_A_SUBJECT = regex.compile(r"\b(?:he|she|it|who|am|is|are|was|were|the|a)\s+$", regex.IGNORECASE)


class Speakable:
    """Drops markup, emoji, links, code blocks and stage directions, deciding a character at a time."""

    def __init__(self) -> None:
        self._read = "\n"  # the last characters before those held
        self._said = "\n"
        self._held = ""  # while it could still be markup
        self._in_code = False

    def take(self, char: str) -> str:
        """Return the text that this character settles."""
        self._held += char
        said = ""
        while self._held:
            markup = _MARKUP.match(self._read + self._held, len(self._read), partial=True)
            if markup and markup.partial:
                break
            if markup and (markup["fence"] or not self._in_code):
                self._advance(len(markup[0]))
                said += self._replace(markup)
            else:
                said += self._say(self._advance(1))
        return said

    def finish(self) -> str:
        return self.take("\n")

    def _advance(self, count: int) -> str:
        text, self._held = self._held[:count], self._held[count:]
        self._read = (self._read + text)[-_CONTEXT_CHARS:]
        return text

    def _replace(self, markup: regex.Match[str]) -> str:
        if markup["fence"]:
            self._in_code = not self._in_code
            return self._say("\n")
        aside = markup["aside"]
        is_spoken = aside and not _is_direction(self._said, aside, markup["next"])
        self._held = (aside if is_spoken else markup["label"] or "") + self._held
        return ""

    def _say(self, char: str) -> str:
        if self._in_code or _SILENT.match(char):
            return ""
        char = " " if char == "_" else char
        if char != " " or not self._said.endswith(" "):
            self._said = (self._said + char)[-_CONTEXT_CHARS:]
        return char


def _is_direction(before: str, aside: str, following: str) -> bool:
    """Whether text in italics or brackets describes an action, as opposed to being part of the sentence."""
    if _GESTURE.match(aside):
        return not _AFTER_A_SUBJECT.search(before)
    has_one_word = " " not in aside
    if not _BETWEEN_SENTENCES.search(before):
        return not has_one_word and before.rstrip().endswith((",", "—")) and bool(_VERB.match(aside))
    if _VERB.match(aside):
        return True
    if has_one_word and (aside[0].isupper() or aside[0].isdigit()):
        return False
    return not (following.islower() or following in ",.!?'’")
