"""A board without a clock battery can be months behind. TLS and apt then seem to blame the server."""

import re
import time

from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query

_SYMPTOMS = re.compile(r"certificate|not valid yet|is expired", re.IGNORECASE)
_TOLERATED_SECONDS = 3600


def clock_remedy(board: Reader, said: str) -> str:
    """For a program that failed with this output. Empty unless the board's clock can be the cause."""
    if not _SYMPTOMS.search(said):
        return ""
    seconds, _, date = board.get(Query(["date", "-u", "+%s %F %R"], live=True)).stdout.strip().partition(" ")
    ahead = int(seconds) - time.time() if seconds.isdecimal() else 0
    if abs(ahead) <= _TOLERATED_SECONDS:
        return ""
    return (
        f"The board's clock is {'ahead' if ahead > 0 else 'behind'}: it says {date} UTC, so certificates and "
        "release files seem invalid. Set the clock, or give the board a time server that it can reach."
    )
