"""The keys and certificates that a login can offer, from files and from ssh-agent."""

import base64
import io
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from paramiko import AgentKey, ECDSAKey, Ed25519Key, Message, PKey, RSAKey, SSHException
from paramiko.pkey import PublicBlob, UnknownKeyType

from jetprov.transport.paramiko_internals import agent_keys
from jetprov.transport.ssh_config import Route

_OPENSSH_MAGIC = b"openssh-key-v1\0"


@dataclass(frozen=True)
class Identity:
    """A public key or certificate to show, with the key that signs for it."""

    label: str
    blob: bytes
    signer: PKey

    @property
    def key_type(self) -> str:
        return Message(self.blob).get_text()

    @property
    def is_in_agent(self) -> bool:
        return isinstance(self.signer, AgentKey)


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
                except (_Locked, OSError, ValueError, SSHException, UnsupportedAlgorithm) as error:
                    self._loaded[path, passphrase] = error
            return self._loaded[path, passphrase]


class _Locked(Exception):
    """The key has a passphrase, and it was not given."""


def _read_private(path: Path, passphrase: str | None) -> PKey:
    """paramiko's own reader knows no PKCS #8, and fails if a stale certificate lies beside the key."""
    data = path.read_bytes()
    is_openssh = b"BEGIN OPENSSH PRIVATE KEY" in data
    load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
    try:
        key = load(data, None)
    except TypeError:  # cryptography's way to ask for a passphrase
        try:
            key = load(data, os.fsencode(passphrase) if passphrase else None)
        except (TypeError, ValueError):
            raise _Locked from None
    match key:
        case rsa.RSAPrivateKey():
            return RSAKey(key=key)
        case ec.EllipticCurvePrivateKey() if key.curve.name in ("secp256r1", "secp384r1", "secp521r1"):
            return ECDSAKey(vals=(key, key.public_key()))
        case ed25519.Ed25519PrivateKey():
            form = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH
            text = key.private_bytes(*form, serialization.NoEncryption()).decode()
            return Ed25519Key.from_private_key(io.StringIO(text))
    raise ValueError("SSH has no such kind of key")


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
    keys: dict[bytes, PKey] = {}
    with socket.socket(socket.AF_UNIX) as sock:
        sock.settimeout(timeout)
        if address:
            with suppress(OSError, SSHException):  # like ssh, go on without an agent that is gone
                sock.connect(address)
                keys = agent_keys(sock)
        yield keys
