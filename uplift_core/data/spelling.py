"""Matches headers and labels as people type them to the spelling of the campaign or the model."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase


def tidy(label: str) -> str:
    """Without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", label).split())


def respell_labels(found: Sequence[str], known: Sequence[str]) -> list[str]:
    """Forgives case and spaces, and what spreadsheets do to digits: 007 becomes 7, or 7.0."""
    exact = set(known)
    tidied = [label if label in exact else tidy(label) for label in found]
    return _respell(tidied, known, lambda label: re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", _fold(label)))


def respell_headers(found: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """`wanted` holds names and patterns. `Customer ID` stands in for `customer_id` where that is absent."""
    names = _respell([header.strip() for header in found], wanted, _fold)
    present, taken = set(names), set(wanted)
    absent = [name for name in wanted if name not in present]
    loosely = _respell(names, absent, lambda header: re.sub(r"[ _-]", "", _fold(header)))
    names = [name if name in taken else loose for name, loose in zip(names, loosely, strict=True)]
    for pattern in absent:
        if "*" in pattern:
            names = [name if name in taken else _fit_to_pattern(name, pattern) for name in names]
    return names


def count_named(headers: Sequence[str], wanted: Sequence[str]) -> int:
    """How many of the wanted names and patterns these headers satisfy."""
    names = set(respell_headers(headers, wanted))
    patterns = [each for each in wanted if each not in names and re.search(r"[*?[]", each)]
    return len(names.intersection(wanted)) + sum(any(fnmatchcase(name, each) for name in names) for each in patterns)


def _fold(label: str) -> str:
    return tidy(unicodedata.normalize("NFKC", label)).casefold()


def _respell(found: Sequence[str], known: Sequence[str], key: Callable[[str], str]) -> list[str]:
    """Swap each label for the known one with the same key, if there is only one."""
    spellings: dict[str, set[str]] = {}
    for label in known:
        spellings.setdefault(key(label), set()).add(label)
    only = {shared: labels.pop() for shared, labels in spellings.items() if len(labels) == 1}
    return [only.get(key(label), label) for label in found]


def _fit_to_pattern(header: str, pattern: str) -> str:
    """`Spend Web` becomes `spend_web` for the pattern `spend_*`."""
    if fnmatchcase(header, pattern):
        return header
    fixed = pattern.split("*")
    typed = re.fullmatch("(.*)".join(map(re.escape, fixed)), header.replace(" ", "_"), flags=re.IGNORECASE)
    if not typed:
        return header
    return "".join(part + free.lower() for part, free in zip(fixed, [*typed.groups(), ""], strict=True))
