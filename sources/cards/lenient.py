"""Validate what other programs wrote: mend or drop a faulty field, and say so."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel, ValidationError

M = TypeVar("M", bound=BaseModel)
Warn: TypeAlias = Callable[[str], None]
Spellings: TypeAlias = Mapping[str, tuple[str, ...]]  # our field, and other programs' names for it

_UNWRITABLE = re.compile(r"[\x00\x02-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


def table(value: object) -> dict[str, Any]:
    """An object's fields. Null means absent."""
    return {key: item for key, item in value.items() if item is not None} if isinstance(value, dict) else {}


def respelled(fields: Mapping[str, Any], spellings: Spellings) -> dict[str, Any]:
    """The fields under our names. The first spelling that is not blank wins."""
    found = {ours: [fields[name] for name in theirs if name in fields] for ours, theirs in spellings.items()}
    return {ours: min(values, key=lambda value: value == "") for ours, values in found.items() if values}


def lenient(shape: type[M], fields: Mapping[str, Any], warn: Warn) -> M:
    values = {name: _writable(value) for name, value in fields.items()}
    for mending in (True, False):
        try:
            return shape.model_validate(values)
        except ValidationError as error:
            faults = {str(fault["loc"][0]): fault["type"] for fault in error.errors()}
        for name, fault in faults.items():
            if mending and (mended := _mended(values[name], fault)) is not None:
                values[name] = mended
                warn(f"{name} has the wrong type, and was converted")
            else:
                del values[name]
                warn(f"{name} is not valid, and was left out")
    return shape.model_validate(values)


def _mended(value: object, fault: str) -> object:
    match fault, value:
        case "tuple_type", str():
            return [value]
        case "string_type", int() | float():
            return str(value)
        case "string_type", list([*lines]) if all(isinstance(line, str) for line in lines):
            return "\n".join(lines)
    return None


def _writable(value: object) -> object:
    """Text without control characters or half an emoji, and lists as lists of such text."""
    if isinstance(value, list):
        return [_writable(str(item)) for item in value if isinstance(item, str | int | float)]
    return _UNWRITABLE.sub("", value) if isinstance(value, str) else value
