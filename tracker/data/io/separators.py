"""What parts the cells of a text file."""

import re
from collections import Counter

_QUOTED = re.compile(r'(?<![^,;|\s])"(?:[^"]|"")*"')


def find(lines: list[str], given: str | None) -> tuple[str, bool]:
    """The separator, and whether any run of spaces and tabs counts as one."""
    if given:
        return given, given == " "
    # What quotes hold, line breaks included, says nothing.
    written = [line for line in _QUOTED.sub('"x"', "".join(lines)).splitlines() if line.strip()]
    written = written[:300]
    return (" ", True) if _is_aligned(written) else (_sniffed(written), False)


def _is_aligned(lines: list[str]) -> bool:
    body = lines[min(10, len(lines) // 2) :]
    width, count = Counter(len(line.split()) for line in body).most_common(1)[0]
    if (
        width < 2
        or count < 0.9 * len(body)
        or sum(bool(re.search("[,;|]", s)) for s in body) > len(body) / 10
    ):
        return False
    if not any("\t" in line for line in body):
        return any(re.search(r"^ |  | $", line) for line in lines)
    # Where tabs alone part the cells, every line has as many, and no cell holds a row of numbers.
    is_uneven = len({line.count("\t") for line in body}) > 1 and count == len(body)
    return is_uneven or all(re.search(r"[\d?]\.?(  +| \S+ )-?[\d.?]+(\s|$)", line) for line in body)


def _sniffed(lines: list[str]) -> str:
    import clevercsv

    top = lines[:30]
    sample = "".join(line[:5_000] + "\n" for line in top + lines[30:][-30:])
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|", " "])
    separator: str = dialect.delimiter if dialect else ","
    # One column of `1,5` under a one-word header is not two columns under a title.
    headings = [line for line in top if re.search(r"[^\W\d]", line)]
    undivided = len(headings) == 1 < len(top) and separator not in headings[0]
    lone_column = undivided and all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in top[1:])
    return ";" if not separator or lone_column else separator
