"""Say why a text is refused, without quoting it, since it may hold a secret."""

import re

ENCODING = "utf-8-sig"
NOT_UTF8 = (
    "is not UTF-8 text. Save it as UTF-8; in Windows PowerShell, use `| Out-File -Encoding utf8`, not `>`."
)

_MAX_CHARS = 2000
_ANYWHERE = {
    r"^\s*```": "Remove the ``` lines around the text",
    r"\x00": "The file is not all UTF-8. Save it as UTF-8",
    r"(^|[=:,\[{])\s*[“”„‘’]|[“”’]\s*([,\]}]|$)": 'Type straight quotes (") around text, not curly ones',
    r'"([A-Za-z]:|\.\.?|~)\\[^\\]|(?<!\\)\\[^\\"bfnrtu\s]': "Write a path with /, or double each backslash",
    r'^[^"]*[\xa0\u3000]|[\xa0\u3000][^"]*$': "It has a no-break or wide space. Type a plain one",
}
TOML = _ANYWHERE | {
    r"=\s*(True|False|TRUE|FALSE|[Yy]es|[Nn]o|[Oo]n|[Oo]ff)\s*(#|$)": "Write true or false",
    r"=\s*\d+,\d+\s*(#|$)": "Write a number with no comma, such as 1.5 or 1500",
    r"=\s*(?!true\b|false\b)[^\W\d]": 'Put text in "quotes"',
    r"^\s*[\w.]+\s*:": "Write key = value",
}
JSON = _ANYWHERE | {
    r"^\s*(//|/\*|#)": "JSON has no comments",
    r",\s*[}\]]|^\s*[}\]]": "JSON allows no comma before a closing bracket",
}


def advice(typos: dict[str, str], text: str, line_number: int = 1) -> str:
    """A sentence to append to the parser's own complaint, or nothing."""
    line = "".join(text.split("\n")[line_number - 1 : line_number])[:_MAX_CHARS]
    found = next((cure for typo, cure in typos.items() if re.search(typo, line)), None)
    return f" {found}." if found else ""
