"""Host key verification, which Fabric leaves out.

`ssh-keygen -F` does the look-up: paramiko knows no wildcards and rejects a file with a marker in it.
"""

import os
import shlex
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from paramiko import HostKeys, MissingHostKeyPolicy, PKey, SSHClient

from jetprov.transport.host_certificates import Certificate, certificate_of
from jetprov.transport.link import HostKeyRefused, one_line
from jetprov.transport.ssh_config import Route, run_openssh

_RECORDING = threading.Lock()


@dataclass(frozen=True)
class _Entry:
    file: Path
    marker: str
    key_type: str
    base64: str


class HostKeyCheck(MissingHostKeyPolicy):
    """The client is given no keys, so paramiko hands every key to this policy, before any login."""

    def __init__(self, route: Route, timeout: float) -> None:
        self._route = route
        self._timeout = timeout
        self._bare_name = route.host_key_alias or route.host
        self._name = (
            self._bare_name if route.host_key_alias or route.port == 22 else f"[{route.host}]:{route.port}"
        )
        self._entries = self._look_up(self._name)
        # Like ssh, trust on any port what is on file for the bare name.
        is_settled = self._name == self._bare_name or any(not entry.marker for entry in self._entries)
        self._for_any_port = [] if is_settled else self._look_up(self._bare_name)
        self._authorities = {
            entry.base64 for entry in self._entries + self._for_any_port if entry.marker == "@cert-authority"
        }

    def known_types_first(self, algorithms: Sequence[str]) -> list[str]:
        """A host has several keys; one of a type that is not on file would look like a changed key."""
        known = {entry.key_type for entry in self._entries + self._for_any_port if not entry.marker}

        def rank(name: str) -> tuple[bool, bool]:
            plain = name.removesuffix("-cert-v01@openssh.com")
            key_type = "ssh-rsa" if plain.startswith("rsa-") else plain
            return (plain != name) != bool(self._authorities), key_type not in known

        return sorted(algorithms, key=rank)

    def missing_host_key(self, client: SSHClient, hostname: str, key: PKey) -> None:
        certificate = certificate_of(key, self._bare_name)
        self._refuse_if_revoked(key, certificate)
        objection = certificate.objection(self._authorities) if certificate else "is missing"
        # As in ssh, the key of a certificate that does not count is judged as a plain key.
        if not objection or self._is_known(key, self._entries):
            return
        if any(entry.base64 == key.get_base64() and not entry.marker for entry in self._for_any_port):
            return
        if not self._route.accept_new_host_key:
            raise HostKeyRefused(
                f"the host key of {self._route} is unknown: {_describe(key)}"
                + (f" (its certificate {objection})" if self._authorities else ""),
                "If that is the host's fingerprint, run again with --accept-new-host-keys.",
            )
        with _RECORDING:
            # Another thread may have met this host in the meantime.
            if not self._is_known(key, self._look_up(self._name)):
                self._record(key)

    def _is_known(self, key: PKey, entries: Sequence[_Entry]) -> bool:
        trusted = [entry for entry in entries if not entry.marker]
        if trusted and all(entry.base64 != key.get_base64() for entry in trusted):
            forget = shlex.join(["ssh-keygen", "-R", self._name, "-f", str(trusted[0].file)])
            raise HostKeyRefused(
                f"the host key of {self._route} has changed: it is now {_describe(key)}",
                f"If it was reflashed, run `{forget}`, then use --accept-new-host-keys; "
                "if not, another machine is answering in its place.",
            )
        return bool(trusted)

    def _refuse_if_revoked(self, key: PKey, certificate: Certificate | None) -> None:
        keys = {key.get_base64(), *([certificate.authority] if certificate else [])}
        files = [
            one.file
            for one in self._entries + self._for_any_port
            if one.marker == "@revoked" and one.base64 in keys
        ]
        line = f"{certificate.line}\n" if certificate else _public_line(key)
        if (revoked := self._route.revoked_host_keys) and self._is_listed(keys, line, revoked):
            files.append(revoked)
        if files:
            raise HostKeyRefused(
                f"the host key of {self._route} or its authority is revoked in {files[0]}: {_describe(key)}",
                "Give the host new keys: remove /etc/ssh/ssh_host_* on it and run `ssh-keygen -A`.",
            )

    def _is_listed(self, keys: set[str], line: str, revoked: Path) -> bool:
        try:
            listing = revoked.read_bytes()
        except OSError as error:
            raise HostKeyRefused(
                f"cannot read {revoked}: {error.strerror}", "Check RevokedHostKeys in your ssh config."
            ) from None
        if not listing.startswith(b"SSHKRL"):
            return not keys.union(line.split()[1:]).isdisjoint(os.fsdecode(listing).split())
        query = ["ssh-keygen", "-Q", "-f", str(revoked), "/dev/stdin"]
        return run_openssh(query, self._timeout, line.encode()).returncode != 0

    def _look_up(self, name: str) -> list[_Entry]:
        entries = []
        for file in filter(os.path.isfile, self._route.user_known_hosts + self._route.global_known_hosts):
            result = run_openssh(["ssh-keygen", "-F", name, "-f", str(file)], self._timeout)
            if result.returncode not in (0, 1):  # 1: not found
                raise HostKeyRefused(f"cannot read {file}: {one_line(result.stderr)}", "Make it readable.")
            for fields in map(str.split, os.fsdecode(result.stdout).splitlines()):
                marker = fields.pop(0) if fields and fields[0].startswith("@") else ""
                if len(fields) >= 3 and not fields[0].startswith("#"):
                    entries.append(_Entry(file, marker, fields[1], fields[2]))
        return entries

    def _record(self, key: PKey) -> None:
        if not self._route.user_known_hosts:
            return
        file = self._route.user_known_hosts[0]
        name = HostKeys.hash_host(self._name) if self._route.hash_known_hosts else self._name
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            unfinished = file.is_file() and file.read_bytes()[-1:] not in (b"", b"\n")
            with file.open("ab") as stream:
                stream.write(b"\n" * unfinished + os.fsencode(f"{name} {_public_line(key)}"))
        except OSError as error:
            raise HostKeyRefused(
                f"cannot add the host key of {self._route} to {file}: {error.strerror}",
                "Make it writable, or set UserKnownHostsFile in your ssh config.",
            ) from None


def _public_line(key: PKey) -> str:
    return f"{key.get_name()} {key.get_base64()}\n"


def _describe(key: PKey) -> str:
    return f"{key.get_name()} {key.fingerprint}"
