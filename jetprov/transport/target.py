"""Where a program is to run, and as whom."""

from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path


@dataclass(frozen=True)
class Target:
    name: str
    host: str  # an address, or an alias from the ssh config
    local: bool = False
    port: int | None = None  # None leaves it to the ssh config
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    private_key: Path | None = None
    ssh_args: tuple[str, ...] = ()
    become_password: str | None = field(default=None, repr=False)
    python: str = "python3"
    timeout: float = 30.0  # for each step of connecting, and how long a link may stay silent
    accept_new_host_keys: bool = False
    bandwidth: float | None = None  # bytes a second towards the board


class Privilege(Enum):
    USER = auto()
    ROOT = auto()
    # The login user, when sudo is missing, refuses, or wants a password that was not given.
    ROOT_IF_POSSIBLE = auto()
