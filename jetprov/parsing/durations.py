"""Lengths of time as users write them: 90m, 36h, 3d."""

import re
from datetime import timedelta

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_duration(text: str) -> timedelta | None:
    match = re.fullmatch(r"([0-9]{1,4}(?:\.[0-9]{1,9})?) ?([smhdw])|0", text.strip().lower())
    return timedelta(seconds=float(match[1] or 0) * _SECONDS[match[2] or "s"]) if match else None
