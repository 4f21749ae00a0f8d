"""Authentication, and the reason when it fails."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from paramiko import Transport

from jetprov.transport.identities import Identities, Identity
from jetprov.transport.link import LoginRefused, Unreachable, one_line
from jetprov.transport.ssh_config import Route
from jetprov.transport.userauth import Attempt, UserAuth

# sshd hangs up after six failures, so a crowded agent must not use up the password's turn.
_KEYS_BEFORE_PASSWORD = 4
_PASSWORD = "the password"


@dataclass(frozen=True)
class _Offer:
    label: str
    # By the names of the methods that can carry it, best first.
    ways: dict[str, Callable[[], Attempt]]


class Login:
    """An authentication strategy, as paramiko's client takes one."""

    def __init__(self, route: Route, identities: Identities, password: str | None) -> None:
        self._route = route
        self._identities = identities
        # The password belongs to the board: a jump host never sees it.
        self._password = password if route.use_password and not route.is_jump else None
        self._accepted: list[str] = []
        self._refused: list[str] = []

    def authenticate(self, transport: Transport) -> None:
        auth = UserAuth(transport, self._route.user)
        offers = [
            _Offer(key.label, {"publickey": partial(auth.by_key, key)}) for key in self._identities.usable
        ]
        if self._password:
            ways = {"password": auth.by_password, "keyboard-interactive": auth.by_keyboard}
            by_password = _Offer(
                _PASSWORD, {name: partial(way, self._password) for name, way in ways.items()}
            )
            offers.insert(_KEYS_BEFORE_PASSWORD, by_password)
        try:
            auth.begin()
            while not auth.is_done:
                # A server that wants two methods names the second only after the first.
                open_ways = [
                    (one, way) for one in offers for name, way in one.ways.items() if name in auth.methods
                ]
                if not open_ways:
                    raise self._failure(transport.remote_version, auth.methods, passed_over=bool(offers))
                offer, way = open_ways[0]
                offers.remove(offer)
                self._note(offer.label, way())
        except (EOFError, OSError):
            raise self._hung_up() from None

    def _note(self, label: str, attempt: Attempt) -> None:
        if attempt.question:
            raise LoginRefused(
                f"{self._route} asks for more than a password: {one_line(attempt.question)}",
                "If the password has expired, change it with ssh. A one-time code cannot be given.",
            )
        (self._accepted if attempt.accepted else self._refused).append(label)

    def _hung_up(self) -> Unreachable:
        if not self._refused:
            return Unreachable(
                f"{self._route} hung up during the login", "Try again; see its sshd log if it recurs."
            )
        return Unreachable(
            f"{self._route} hung up after too many refused logins as {self._route.user}",
            "Name the right key with --private-key or IdentityFile, and set 'IdentitiesOnly yes'.",
        )

    def _failure(self, server_version: str, methods: list[str], passed_over: bool) -> Unreachable:
        route, identities = self._route, self._identities
        if _predates_rsa_sha2_certificates(server_version) and any(
            map(_is_rsa_certificate, identities.usable)
        ):
            return Unreachable(
                f"{route} runs an OpenSSH older than 7.8, which takes RSA certificates only with SHA-1",
                "Use an ed25519 or ECDSA certificate, or a plain key.",
            )
        reasons = [f"it refused {', '.join(dict.fromkeys(self._refused))}"] if self._refused else []
        if self._accepted:
            reasons.append(f"after {', '.join(self._accepted)} it also wants {' or '.join(methods)}")
        elif passed_over:
            reasons.append(f"it takes only {', '.join(methods)}")
        reasons += [f"{path} is locked by a passphrase" for path in identities.locked]
        reasons += [f"{path} is not a usable private key" for path in identities.unreadable]
        reason = "; ".join(reasons) or "there is no key or password to offer"
        return LoginRefused(f"cannot log in to {route} as {route.user}: {reason}", self._remedy())

    def _remedy(self) -> str:
        if _PASSWORD in self._refused and not self._identities.locked:
            return "Check the user (-u, ansible_user) and the password (-k, ansible_password)."
        if self._identities.locked:
            return "Add the key to ssh-agent with ssh-add, or give its passphrase with -k."
        if self._route.is_jump:
            return (
                "Set User and IdentityFile for the jump host in your ssh config, or add its key to ssh-agent."
            )
        return "Check the user (-u, ansible_user), and give its key (--private-key) or password (-k)."


def _is_rsa_certificate(identity: Identity) -> bool:
    return identity.key_type.startswith("ssh-rsa-cert")


def _predates_rsa_sha2_certificates(server_version: str) -> bool:
    version = re.search(r"OpenSSH_(\d+)\.(\d+)", server_version)
    return version is not None and (int(version[1]), int(version[2])) < (7, 8)
