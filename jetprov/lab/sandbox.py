"""The command lines that put a process inside a board."""

from collections.abc import Sequence
from pathlib import Path

from jetprov.lab.host import SYSTEM_PATH

ENVIRONMENT = {"PATH": SYSTEM_PATH, "HOME": "/root", "USER": "root", "LOGNAME": "root"}

# Root on a board is root on the host's kernel, so it loses the powers that no namespace confines.
_HOST_WIDE_CAPABILITIES = (
    *("sys_module", "sys_time", "sys_rawio", "sys_pacct", "mknod", "syslog", "dac_read_search"),
    *("audit_control", "audit_read", "mac_admin", "mac_override", "wake_alarm", "block_suspend"),
)
CONFINED = ("setpriv", "--bounding-set", ",".join(f"-{name}" for name in _HOST_WIDE_CAPABILITIES))

NEW_NAMESPACES = ("unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child")


def in_new_root(layers: Sequence[Path], *argv: str) -> list[str]:
    """Run under `NEW_NAMESPACES`, in the folder that holds the board's `upper/`. Top layer first."""
    script = Path(__file__).with_name("enter.sh")
    environment = [f"{name}={value}" for name, value in ENVIRONMENT.items()]
    return ["env", "-i", *environment, "sh", str(script), ":".join(map(str, layers)), *argv]


def beside_process(pid: int, argv: Sequence[str]) -> list[str]:
    namespaces = ("--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup")
    return ["nsenter", "--target", str(pid), *namespaces, *CONFINED, "--", *argv]
