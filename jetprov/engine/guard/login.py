"""The `login` check: a new SSH login and sudo still work.

A change that locks jetprov out often leaves the open connection alive, so that connection proves nothing.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

from jetprov.checks.contract import Verdict
from jetprov.engine.board import Board
from jetprov.findings import Finding
from jetprov.modules.contract import Change
from jetprov.remote.connection import patiently
from jetprov.remote.session import Session
from jetprov.remote.steps import Run, Step
from jetprov.transport.link import HostKeyRefused, LoginRefused, StartFailed, Unreachable
from jetprov.transport.target import Target

_ACCESS_PATHS = re.compile(
    r"/\.ssh|authorized_keys|^/home/[^/]+(/\.[^/]+)?$|^/(usr/)?s?bin/|^/(etc|home|usr)/?$"
    r"|^/etc/(ssh|sudo|pam|security|passwd|shadow|group|nologin|hosts\.|profile|bash|environment|ld\.so|nss"
    r"|netplan|network|Network|systemd/(network|system/(ssh|Network))|ufw|iptables|nftables|sysctl|wireguard"
    r"|openvpn|wpa_|default/ssh)"
)
_SSHD_SETTINGS = re.compile(r"sshd_config|/etc/default/ssh\b|/ssh\.(socket|service)")
# sshd reads its settings only when it starts. Where ssh.socket owns the port, a generator reads them.
RELOAD_SSHD = Run(
    [
        "sh",
        "-c",
        "[ -d /run/systemd/system ] || exit 0\n"
        "if systemctl is-active -q ssh.socket; then\n"
        "  systemctl daemon-reload && { systemctl stop ssh.service; systemctl restart ssh.socket; }\n"
        "elif systemctl is-active -q ssh.service; then systemctl reload-or-restart ssh.service; fi",
    ],
    label="reloading the SSH server",
)


def may_touch_access(change: Change) -> bool:
    """Any program may."""
    return any((path := _path_of(step)) is None or _ACCESS_PATHS.search(path) for step in change.steps)


def edits_sshd(change: Change) -> bool:
    return any(
        _SSHD_SETTINGS.search(" ".join(step.argv) if isinstance(step, Run) else _path_of(step) or "")
        for step in change.steps
    )


def _path_of(step: Step) -> str | None:
    return getattr(step, "path", None)


@contextmanager
def new_login(board: Board, declared: Callable[[], Iterable[Target]]) -> Iterator[Session]:
    """With the run's own settings, or else with those that the playbook declares, which it then keeps."""
    connection = board.connection
    own, problems = connection.greeting, []
    for target in _each(connection.target, declared):
        with ExitStack() as stack:
            try:
                second = stack.enter_context(connection.second(target))
                if own.is_root and not second.greeting.is_root:
                    raise StartFailed("sudo no longer works for this login")
            except (Unreachable, StartFailed) as error:
                problems.append(error)
                continue
            if target is not connection.target:
                if second.greeting.boot_id != own.boot_id:
                    # The playbook's variables lead to another machine.
                    continue
                connection.target = target
                message = "the board now takes only the port or the user that the playbook declares"
                board.report.note(
                    Finding("login-changed", "warning", message, "Put them into the inventory.")
                )
            yield second
            return
    raise problems[0]


def check_login(board: Board, declared: Callable[[], Iterable[Target]]) -> Verdict:
    """A server or a network that is restarting gets `ansible_timeout` to come back. A refusal is final."""
    connection = board.connection
    board.doing("checking that a new login works")

    def log_in() -> None:
        with new_login(board, declared):
            pass

    try:
        patiently(
            log_in,
            connection.target.timeout,
            lambda error: isinstance(error, HostKeyRefused | LoginRefused | StartFailed),
        )
    except (Unreachable, StartFailed) as error:
        remedy = "If the port or the user is meant to change, set ansible_port or ansible_user on that task."
        return Verdict("failed", f"a new login is not possible: {error.message}", remedy)
    return Verdict("passed")


def _each(current: Target, declared: Callable[[], Iterable[Target]]) -> Iterable[Target]:
    yield current
    yield from (target for target in dict.fromkeys(declared()) if target != current and not target.local)
