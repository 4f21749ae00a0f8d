"""Changes after which jetprov could not get in again. A certain one is refused, a possible one warned of."""

from dataclasses import replace

from jetprov.errors import JetprovError
from jetprov.findings import Finding
from jetprov.modules.contract import Change

SUDO_GROUPS = frozenset({"sudo", "admin"})
ACCESS_PACKAGES = frozenset({"openssh-server", "sudo", "python3"})
ACCESS_UNITS = frozenset(
    {"ssh.service", "sshd.service", "ssh.socket", "NetworkManager.service", "systemd-networkd.service"}
)


def lock_out(login: str, remedy: str = "Log in as another user.") -> JetprovError:
    return JetprovError(f"this would lock out '{login}', who jetprov logs in as", remedy)


def out_of_group(login: str, group: str, remedy: str) -> JetprovError:
    return JetprovError(
        f"this would take '{login}', who jetprov logs in as, out of the group {group}", remedy
    )


def risking_access(change: Change, what: str) -> Change:
    message = f"{what}, which jetprov may need to get in again"
    finding = Finding("may-lock-out", "warning", message, "Guard the task with 'confirm_within'.")
    return replace(change, findings=[*change.findings, finding])
