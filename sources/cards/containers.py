"""Take the JSON out of a PNG, a CHARX or a plain file, going by its content and not its name."""

import base64
import io
import json
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from operators.errors import SettingsError
from sources.typos import JSON, advice

MAX_FILE_BYTES = 50_000_000
MAX_JSON_BYTES = 10_000_000
MAX_PARTS = 50_000  # chunks of a PNG, or members of a zip

_PNG = b"\x89PNG\r\n\x1a\n"
_IMAGES = (_PNG, b"\xff\xd8\xff", b"RIFF", b"GIF8")
_ZIP_MEMBER = b"PK\x01\x02"
_MAX_INFLATED = MAX_JSON_BYTES * 3 // 2  # room for base64


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SettingsError(error.strerror) from None
    if len(data) > MAX_FILE_BYTES:
        raise SettingsError(f"it is larger than {MAX_FILE_BYTES:,} bytes.")
    return data


def unpack(data: bytes) -> dict[str, Any]:
    try:
        payload = (_from_png(data) if data.startswith(_PNG) else None) or _from_zip(data) or data
    except (
        ValueError,
        zlib.error,
        zipfile.BadZipFile,
        struct.error,
        EOFError,
        RuntimeError,
        OverflowError,
    ) as error:
        raise SettingsError(f"it is damaged ({error}). Download or export it again.") from None
    if not payload.strip():
        raise SettingsError("it is empty. Download or export it again.")
    if payload.startswith(_IMAGES):
        raise SettingsError(
            "this image holds no card. Resizing or converting an image removes it: use the original file, or JSON."
        )
    if len(payload) > MAX_JSON_BYTES:
        raise SettingsError(f"its text is larger than {MAX_JSON_BYTES:,} bytes.")
    try:
        document = json.loads(payload, strict=False)
    except RecursionError:
        raise SettingsError("its JSON is nested too deeply.") from None
    except UnicodeError:
        raise SettingsError("it is not PNG, CHARX or UTF-8 text. If it is JSON, save it as UTF-8.") from None
    except ValueError as error:
        cure = advice(JSON, error.doc, error.lineno) if isinstance(error, json.JSONDecodeError) else ""
        raise SettingsError(
            f"it is not a card or lorebook in PNG, CHARX or valid JSON ({error}).{cure}"
        ) from None
    if not isinstance(document, dict):
        raise SettingsError("its JSON is not an object, so it is neither a card nor a lorebook.")
    return document


def _from_png(data: bytes) -> bytes | None:
    texts = {keyword.lower(): (kind, rest) for kind, keyword, rest in _text_chunks(data)}
    if not (chunk := texts.get(b"ccv3") or texts.get(b"chara")):
        return None
    kind, text = chunk
    if kind == b"zTXt":
        text = _inflate(text[1:])
    elif kind == b"iTXt":
        compressed, text = text.startswith(b"\1"), text[2:].split(b"\0", 2)[-1]
        text = _inflate(text) if compressed else text
    if text.startswith(b"rcc||"):
        raise SettingsError("it is in RisuAI's own format. Export it from there as a V2 or V3 card.")
    return text if text.lstrip().startswith(b"{") else base64.b64decode(text + b"==", altchars=b"-_")


def _text_chunks(data: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
    at = len(_PNG)
    for _ in range(MAX_PARTS):
        if at + 8 > len(data):
            return
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind in (b"tEXt", b"zTXt", b"iTXt"):
            keyword, _nul, rest = data[at + 8 : at + 8 + length].partition(b"\0")
            yield kind, keyword, rest
        at += length + 12
    raise SettingsError(f"it has more than {MAX_PARTS:,} chunks.")


def _inflate(data: bytes) -> bytes:
    text = zlib.decompressobj().decompress(data, _MAX_INFLATED)
    if len(text) == _MAX_INFLATED:
        raise SettingsError(f"its text is larger than {MAX_JSON_BYTES:,} bytes.")
    return text


def _from_zip(data: bytes) -> bytes | None:
    """Only `card.json` is read. The zip may follow a JPEG, as RisuAI writes it."""
    if not data.startswith(b"PK\x03\x04") and not zipfile.is_zipfile(io.BytesIO(data)):
        return None
    if data.count(_ZIP_MEMBER) > MAX_PARTS:
        raise SettingsError(f"it holds more than {MAX_PARTS:,} files.")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "card.json" not in archive.namelist():
            raise SettingsError("this zip has no card.json, so it is not a CHARX card.")
        member = archive.getinfo("card.json")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others inflate unbounded
            raise SettingsError(
                "its card.json is compressed in an unusual way. Unzip it, and import that file."
            )
        with archive.open(member) as file:
            return file.read(MAX_JSON_BYTES + 1)
