"""What `dla_contexts` and `gpu_contexts` share: from a count of contexts to a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

from jetprov.gates.contract import Measurement
from jetprov.gates.util.tensorrt_api import ContextArguments


@dataclass(frozen=True)
class Count:
    made: int
    # How long each took, where the method can tell.
    create_ms: Sequence[float] = ()
    # Why no more were made. Empty when all that were asked for were.
    explanation: str = ""

    def details(self, needed: int, wanted: ContextArguments) -> dict[str, object]:
        found: dict[str, object] = {"made": self.made}
        found |= {"create_ms": [round(time, 1) for time in self.create_ms]} if self.create_ms else {}
        return found | ({"headroom": self.made - needed} if wanted.find_max else {})


def verdict(count: Count, needed: int, wanted: ContextArguments, kind: str) -> Measurement:
    made, slowest = count.made, max(count.create_ms, default=0)
    if made < needed:
        message = f"only {made} of {needed} {kind} contexts could be made{count.explanation}"
        return Measurement("failed", made, message)
    message = f"{made} {kind} contexts were made"
    if wanted.find_max:
        message += f", {made - needed} more than needed{count.explanation or '; no more were tried'}"
    if wanted.max_create_ms and slowest > wanted.max_create_ms:
        message += f", but one took {slowest:.0f} ms (at most {wanted.max_create_ms:g})"
        return Measurement("failed", made, message)
    return Measurement("passed", made, message + (f"; the slowest took {slowest:.0f} ms" if slowest else ""))


def fewer(earlier: Measurement, later: Measurement) -> bool:
    return (later.measured or 0) < (earlier.measured or 0)


def reserve_note(wanted: ContextArguments) -> str:
    return f": another would leave less than {wanted.keep_free_mib} MiB of memory"
