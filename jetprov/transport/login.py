"""Authentication, and the reason when it fails."""

import re
from collections.abc import Callable
from functools import partial

from paramiko import BadAuthenticationType, SSHException, Transport

from jetprov.transport.identities import Identities, Identity
from jetprov.transport.link import LoginRefused, Unreachable
from jetprov.transport.ssh_config import Route

# sshd hangs up after six failures, so a crowded agent must not use up the password's turn.
_KEYS_BEFORE_PASSWORD = 4


class Login:
    """An authentication strategy, as paramiko's client takes one."""

    def __init__(self, route: Route, identities: Identities, password: str | None) -> None:
        self._route = route
        self._identities = identities
        # The password belongs to the board: a jump host never sees it.
        self._password = password if route.use_password and not route.is_jump else None
        self._methods = ["publickey", "password"]
        self._refused: list[str] = []

    def authenticate(self, transport: Transport) -> None:
        user = self._route.user
        attempts: list[tuple[str, str, Callable[[], object]]] = [
            ("publickey", key.label, partial(transport.auth_publickey, user, key))
            for key in self._identities.usable
        ]
        if self._password:
            by_password = partial(transport.auth_password, user, self._password)
            attempts.insert(_KEYS_BEFORE_PASSWORD, ("password", "the password", by_password))
        for method, label, attempt in attempts:
            if method == "publickey" and method not in self._methods:
                continue
            try:
                attempt()
            except BadAuthenticationType as error:
                self._methods = list(error.allowed_types)
            except (SSHException, EOFError, OSError):
                if not transport.is_active():
                    raise self._hung_up() from None
                self._refused.append(label)
            if transport.is_authenticated():
                return
        raise self._failure(transport.remote_version)

    def _hung_up(self) -> Unreachable:
        if not self._refused:
            return Unreachable(
                f"{self._route} hung up during the login", "Try again; see its sshd log if it recurs."
            )
        return Unreachable(
            f"{self._route} hung up after too many refused logins as {self._route.user}",
            "Name the right key with --private-key or IdentityFile, and set 'IdentitiesOnly yes'.",
        )

    def _failure(self, server_version: str) -> Unreachable:
        route, identities = self._route, self._identities
        if _predates_rsa_sha2_certificates(server_version) and any(
            map(_is_rsa_certificate, identities.usable)
        ):
            return Unreachable(
                f"{route} runs an OpenSSH older than 7.8, which takes RSA certificates only with SHA-1",
                "Use an ed25519 or ECDSA certificate, or a plain key.",
            )
        reasons = [f"it refused {', '.join(dict.fromkeys(self._refused))}"] if self._refused else []
        if self._methods != ["publickey", "password"]:
            reasons.append(f"it takes only {', '.join(self._methods)}")
        reasons += [f"{path} is locked by a passphrase" for path in identities.locked]
        reasons += [f"{path} is not a usable private key" for path in identities.unreadable]
        reason = "; ".join(reasons) or "there is no key or password to offer"
        return LoginRefused(f"cannot log in to {route} as {route.user}: {reason}", self._remedy())

    def _remedy(self) -> str:
        if "the password" in self._refused and not self._identities.locked:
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
