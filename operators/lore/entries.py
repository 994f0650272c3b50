"""A lorebook, in the shape of the files under `lore/`."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints, field_validator

from operators.lore.keys import MAX_PATTERN_SIZE, is_pattern, pattern_size
from operators.settings import AnyCase, Settings

MAX_ENTRIES = 10_000
MAX_KEYS = 100_000
MAX_PATTERNS_SIZE = 500_000  # of one book's together

Trimmed = Annotated[str, StringConstraints(strip_whitespace=True)]
Count = Annotated[int, Field(ge=0, le=1_000_000_000)]
Logic = Literal["any", "not_all", "none", "all"]  # in the order of SillyTavern's numbers


class Entry(Settings):
    name: Trimmed = ""
    enabled: bool = True
    constant: bool = False
    keys: tuple[Trimmed, ...] = ()
    secondary_keys: tuple[Trimmed, ...] = ()
    secondary_logic: Annotated[Logic, AnyCase] = "any"
    case_sensitive: bool = False
    whole_words: bool = True
    order: float = 100  # lower is placed earlier, and higher survives the budget
    probability: float = Field(100, ge=0, le=100)
    scan_depth: Count | None = None
    sticky: Count = 0  # messages for which it stays on
    delay: Count = 0  # messages that the channel must hold first
    exclude_recursion: bool = False  # other entries cannot fire it
    prevent_recursion: bool = False  # it fires no others
    delay_until_recursion: bool = False
    groups: tuple[Trimmed, ...] = ()  # one entry of a group fires
    group_weight: float = Field(100, ge=0)
    group_override: bool = False
    content: Trimmed = ""

    @property
    def standing(self) -> bool:
        """Whether it fires on every turn, and so can be part of the stable prefix."""
        conditional = self.probability < 100 or self.groups or self.delay or self.delay_until_recursion
        return self.constant and not conditional


class Book(Settings):
    scan_depth: Count = 2
    token_budget: Count | None = None
    recursive: bool = True
    entries: tuple[Entry, ...] = Field((), max_length=MAX_ENTRIES)

    @field_validator("entries")
    @classmethod
    def _bounded(cls, entries: tuple[Entry, ...]) -> tuple[Entry, ...]:
        keys = [key for entry in entries for key in (*entry.keys, *entry.secondary_keys)]
        if len(keys) > MAX_KEYS:
            raise ValueError(f"more than {MAX_KEYS:,} keys")
        sizes = map(pattern_size, filter(is_pattern, keys))
        if sum(size for size in sizes if size <= MAX_PATTERN_SIZE) > MAX_PATTERNS_SIZE:
            raise ValueError(f"more than {MAX_PATTERNS_SIZE:,} characters of regex keys, counting repeats")
        return entries
