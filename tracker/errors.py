"""What users are told when something is wrong, free of passwords and terminal codes."""

import re
import shlex
from collections.abc import Iterable
from difflib import get_close_matches

# One slash is enough, since a URL that was taken for a path has lost the other.
_USERINFO_PASSWORD = re.compile(r"(:/{1,2}[^:/\s]*:|(?<!\S)[\w.-]+:(?=[^/\s]+@)).*@")
_QUERY_PASSWORD = re.compile(r"(?i)\b((?:ssl)?password|pwd|token)=('.*'|\".*\"|{.*}|[^&;\s]+)")
# These could move the cursor, retitle the window or reverse the text that follows.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

# The `ktrack` command sets this, so that messages name options as their reader writes them.
on_command_line = False


class KtrackError(ValueError):
    """Something the user can put right. The message names the cause and, where known, the fix."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(printable(message)))


class DriftWarning(UserWarning):
    """New rows differ from the ones that the sweep saw."""


def printable(text: str) -> str:
    return _CONTROL.sub(" ", text)


def redact(text: str) -> str:
    """Hide the password of every URL in the text."""
    return _QUERY_PASSWORD.sub(r"\1=***", _USERINFO_PASSWORD.sub(r"\1***@", text))


def unsigned(text: str) -> str:
    """Without the query strings of URLs, in which a signature may hide under any name."""
    return re.sub(r"\?[^\s/=]*=[^\s']*", "", text)


def first_line(error: BaseException) -> str:
    """The gist of a library's error."""
    return redact(next(iter(str(error).strip().splitlines()), type(error).__name__))


def flag(option: str, value: object = None) -> str:
    """An option, and perhaps its value, as a command line has it."""
    name = f"--{'no-' * (value is False)}{option.replace('_', '-')}"
    return name if value is None or isinstance(value, bool) else f"{name} {shlex.quote(str(value))}"


def spell(option: str, value: object = None) -> str:
    """The same as the caller would write it: `--min-size 5%`, or `min_size='5%'`."""
    if on_command_line:
        return flag(option, value)
    return option if value is None else f"{option}={value!r}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that helps with a mistyped name."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    starting = [candidate for candidate in by_lower if name.lower() in candidate]
    if close := get_close_matches(name.lower(), by_lower, n=1) or starting:
        return f"Did you mean '{by_lower[close[0]]}'?"
    names = list(by_lower.values())
    return f"Choose from: {', '.join(names[:12])}{', …' if len(names) > 12 else '.'}"
