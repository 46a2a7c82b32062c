"""The one error that users see, and keeping passwords out of it."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_USERINFO_PASSWORD = re.compile(r"(://[^:/\s]*:)\S*@")
_QUERY_PASSWORD = re.compile(r"(?i)\b((?:ssl)?password|pwd|token)=[^&;\s]+")


class KtrackError(Exception):
    """Something the user can put right. The message names the cause and, where known, the fix."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


def redact(text: str) -> str:
    """Hide the password of every URL in the text."""
    return _QUERY_PASSWORD.sub(r"\1=***", _USERINFO_PASSWORD.sub(r"\1***@", text))


def first_line(error: BaseException) -> str:
    """The gist of a library's error."""
    return redact(next(iter(str(error).strip().splitlines()), type(error).__name__))


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that helps with a mistyped name."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    starting = [candidate for candidate in by_lower if name.lower() in candidate]
    if close := get_close_matches(name.lower(), by_lower, n=1) or starting:
        return f"Did you mean '{by_lower[close[0]]}'?"
    names = list(by_lower.values())
    return f"Choose from: {', '.join(names[:12])}{', …' if len(names) > 12 else '.'}"
