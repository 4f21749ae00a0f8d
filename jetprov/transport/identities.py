"""The keys and certificates that a login can offer, from files and from ssh-agent."""

import base64
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from paramiko import Message, PKey, SSHException
from paramiko.agent import AgentSSH
from paramiko.pkey import PublicBlob, UnknownKeyType

from jetprov.transport.ssh_config import Route

_OPENSSH_MAGIC = b"openssh-key-v1\0"


class Identity(PKey):
    """A public key or certificate to show, with the key that signs for it."""

    def __init__(self, label: str, blob: bytes, signer: PKey) -> None:
        self.label = label
        self.key_type = Message(blob).get_text()
        self.public_blob = PublicBlob(self.key_type, blob)
        self._signer = signer

    def sign_ssh_data(self, data: bytes, algorithm: str | None = None) -> Message:
        try:
            return self._signer.sign_ssh_data(data, algorithm)
        except SSHException:  # the agent declined: lose this attempt, and not the connection
            return Message()


@dataclass
class Identities:
    usable: list[Identity] = field(default_factory=list)
    locked: list[Path] = field(default_factory=list)
    unreadable: list[Path] = field(default_factory=list)


class Keyring:
    """Loads each key file once a run, since unlocking one takes far longer than connecting."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loaded: dict[tuple[Path, str | None], PKey | Exception] = {}

    @contextmanager
    def identities(self, route: Route, passphrase: str | None, timeout: float) -> Iterator[Identities]:
        """Keys that the user named come first: a server allows only a few attempts."""
        found = Identities()
        if not route.use_keys:
            yield found
            return
        with _agent_keys(route.agent_socket, timeout) as in_agent:
            named: dict[bytes, tuple[str, PKey]] = {}
            for path in filter(os.path.isfile, route.identity_files):
                if (blob := _public_half(path)) in in_agent:
                    named[blob] = (str(path), in_agent[blob])
                elif isinstance(key := self._load(path, passphrase), PKey):
                    named[key.asbytes()] = (str(path), key)
                else:
                    (found.locked if isinstance(key, _Locked) else found.unreadable).append(path)
            beside_keys = [Path(f"{path}-cert.pub") for path in route.identity_files]
            signers = in_agent | {blob: key for blob, (_, key) in named.items()}
            for path in route.certificate_files or beside_keys:
                if (blob := _read_public(path)) and (signer := signers.get(_without_certificate(blob))):
                    found.usable.append(Identity(str(path), blob, signer))
            found.usable += [Identity(label, blob, key) for blob, (label, key) in named.items()]
            found.usable += [
                Identity("ssh-agent", blob, key)
                for blob, key in in_agent.items()
                if blob not in named and (not route.identities_only or _without_certificate(blob) in named)
            ]
            yield found

    def _load(self, path: Path, passphrase: str | None) -> PKey | Exception:
        with self._lock:
            if (path, passphrase) not in self._loaded:
                try:
                    self._loaded[path, passphrase] = _read_private(path, passphrase)
                except (
                    _Locked,
                    OSError,
                    ValueError,
                    SSHException,
                    UnknownKeyType,
                    UnsupportedAlgorithm,
                ) as error:
                    self._loaded[path, passphrase] = error
            return self._loaded[path, passphrase]


class _Locked(Exception):
    """The key has a passphrase, and it was not given."""


def _read_private(path: Path, passphrase: str | None) -> PKey:
    with suppress(TypeError):  # cryptography's way to ask for a passphrase
        return PKey.from_path(path)
    if passphrase:
        secret: Any = os.fsencode(passphrase)  # declared as str, but only bytes work
        with suppress(ValueError):
            return PKey.from_path(path, secret)
    raise _Locked


def _read_public(path: Path) -> bytes:
    with suppress(OSError, ValueError, SSHException):
        return bytes(PublicBlob.from_file(str(path)).key_blob)
    return b""


def _public_half(path: Path) -> bytes:
    """Found without the passphrase, to tell whether the agent holds this key."""
    with suppress(OSError, ValueError):
        body = base64.b64decode(b"".join(path.read_bytes().splitlines()[1:-1]))
        if body.startswith(_OPENSSH_MAGIC):
            header = Message(body.removeprefix(_OPENSSH_MAGIC))
            _cipher, _kdf, _kdf_options = header.get_binary(), header.get_binary(), header.get_binary()
            _key_count = header.get_int()
            return header.get_binary()
    return _read_public(Path(f"{path}.pub")) or _read_public(path)


def _without_certificate(blob: bytes) -> bytes:
    with suppress(ValueError, SSHException, UnknownKeyType):
        key_type = Message(blob).get_text().removesuffix("-cert-v01@openssh.com")
        return PKey.from_type_string(key_type, blob).asbytes()
    return blob


@contextmanager
def _agent_keys(address: str | None, timeout: float) -> Iterator[dict[bytes, PKey]]:
    # paramiko's Agent reads only $SSH_AUTH_SOCK, and has no timeout.
    agent: Any = AgentSSH()
    with socket.socket(socket.AF_UNIX) as sock:
        sock.settimeout(timeout)
        if address:
            with suppress(OSError, SSHException):  # like ssh, go on without an agent that is gone
                sock.connect(address)
                agent._connect(sock)
        for key in agent.get_keys():
            key.inner_key = None  # or a certificate would ask the agent for its bare key's signature
        yield {key.blob: key for key in agent.get_keys()}
