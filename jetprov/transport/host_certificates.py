"""Host certificates, judged as `ssh` judges them."""

import base64
import time
from collections.abc import Collection
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as ssh
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from paramiko import PKey


@dataclass(frozen=True)
class Certificate:
    # As in a .pub file.
    line: str
    # The key that signed it, in base64.
    authority: str
    # Why it does not vouch for the host, whoever signed it. Empty if it does.
    flaw: str

    def objection(self, trusted: Collection[str]) -> str:
        return self.flaw if self.flaw or self.authority in trusted else "is signed by another authority"


def certificate_of(key: PKey, host: str) -> Certificate | None:
    if key.public_blob is None:
        return None
    blob = bytes(key.public_blob.key_blob)
    line = f"{key.public_blob.key_type} {base64.b64encode(blob).decode()}"
    try:
        parsed = ssh.load_ssh_public_identity(line.encode())
        if not isinstance(parsed, ssh.SSHCertificate):
            return None
        parsed.verify_cert_signature()
        signer = parsed.signature_key().public_bytes(ssh.Encoding.OpenSSH, ssh.PublicFormat.OpenSSH)
    except (ValueError, InvalidSignature, UnsupportedAlgorithm):
        return Certificate(line, "", "has no valid signature")
    return Certificate(line, signer.split()[1].decode(), _flaw(parsed, blob, host))


def _flaw(certificate: ssh.SSHCertificate, blob: bytes, host: str) -> str:
    signer, now = certificate.signature_key(), time.time()
    names = [name.decode(errors="replace") for name in certificate.valid_principals]
    # The blob ends with the signature's algorithm, four bytes of length, and the signature.
    is_sha1 = isinstance(signer, RSAPublicKey) and not blob[: -4 - (signer.key_size + 7) // 8].endswith(
        (b"rsa-sha2-256", b"rsa-sha2-512")
    )
    flaws = {
        "is a user's": certificate.type != ssh.SSHCertificateType.HOST,
        "is signed with SHA-1": is_sha1,
        "is not valid yet": now < certificate.valid_after,
        "has expired": now >= certificate.valid_before,
        f"does not name {host}": bool(names) and host not in names,
        "has options that no host certificate takes": bool(certificate.critical_options),
    }
    return next((flaw for flaw, applies in flaws.items() if applies), "")
