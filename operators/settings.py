"""The base of every settings model."""

import re
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)

# Shown without what may be a secret: a URL's credentials, or a key pasted in place of its variable's name.
Url = Annotated[
    str, Field(min_length=1), PlainSerializer(lambda url: re.sub(r"(?<=//).*@", "***@", url), str, "json")
]
KeyVariable = Annotated[
    str,
    Field(min_length=1),
    PlainSerializer(lambda name: name if re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) else "***", str, "json"),
]


class Settings(BaseModel):
    """Frozen, and strict about unknown keys so that a typo is an error and not a silent default."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )
