"""What a built-in check answers."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Verdict:
    status: Literal["passed", "failed", "not_measured"]
    message: str = ""
    remedy: str = ""
