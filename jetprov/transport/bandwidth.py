"""The rate of --bwlimit, spelt as rsync takes it."""

import re

from jetprov.errors import InputError, Origin

_UNITS = {"": 1 << 10, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
# Any slower, and a transfer would miss its deadline.
_SLOWEST = 2 << 10


def parse_bandwidth(text: str) -> float:
    """In bytes a second. A bare number is in K."""
    written = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) *([kmgKMG]?)(?:(?<=[kmgKMG])i?B(?:/s)?)?", text.strip())
    rate = float(written[1]) * _UNITS[written[2].lower()] if written else 0
    if rate < _SLOWEST:
        remedy = "Give bytes a second, such as 200K or 5M, and at least 2K."
        raise InputError(f"'{text}' is not a usable rate", Origin("--bwlimit"), remedy)
    return rate
