"""Server-sent events, split as bytes: a text splitter would also break at U+2028, which JSON may hold."""

from codecs import BOM_UTF8

from operators.errors import ModelError

MAX_EVENT_BYTES = 2**20


class EventParser:
    """Takes a body in any pieces and gives back each event's data. Comments and other fields are skipped."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data = bytearray()
        self._after_cr = False

    def feed(self, piece: bytes) -> list[str]:
        events = []
        for part in piece.splitlines(keepends=True):
            ends_crlf, self._after_cr = self._after_cr and part == b"\n", part.endswith(b"\r")
            if ends_crlf:
                continue
            self._line += part
            if len(self._line) + len(self._data) > MAX_EVENT_BYTES:
                raise ModelError("The model's server sent an event of over 1 MiB.")
            if part.endswith((b"\r", b"\n")) and (event := self._end_line()):
                events.append(event)
        return events

    def _end_line(self) -> str:
        line, self._line = self._line.rstrip(b"\r\n").removeprefix(BOM_UTF8), bytearray()
        if line.startswith(b"data:"):
            self._data += line[5:].removeprefix(b" ") + b"\n"
        if line:
            return ""
        data, self._data = self._data, bytearray()
        return data[:-1].decode(errors="replace")
