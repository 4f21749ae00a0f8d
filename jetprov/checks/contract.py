"""What a built-in check answers."""

from dataclasses import dataclass
from typing import Literal

CHECKS = ("login", "services", "boot")


@dataclass(frozen=True)
class Verdict:
    status: Literal["passed", "failed", "not_measured"]
    message: str = ""
    remedy: str = ""
