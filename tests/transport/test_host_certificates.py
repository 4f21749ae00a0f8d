"""Each case is put to `ssh` too, and jetprov must decide as it does."""

import base64
import subprocess

import pytest
from paramiko import Ed25519Key

from jetprov.transport.host_certificates import certificate_of
from jetprov.transport.link import HostKeyRefused
from tests.transport.servers import Sshd, echoes, keygen, new_key, public

FOR_THE_HOST = ("-h", "-n", "other,127.0.0.1")
TRUSTED = "@cert-authority * {authority}"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    kinds = {"authority": "rsa", "stranger": "ed25519", "ed25519": "ed25519", "ecdsa": "ecdsa", "rsa": "rsa"}
    return {name: new_key(folder / name, kind) for name, kind in kinds.items()}


@pytest.fixture(scope="module")
def server(tmp_path_factory, sshd, keys):
    """sshd reads its certificates again for each connection."""
    settings = []
    for kind in ("ed25519", "ecdsa", "rsa"):
        keygen("-s", keys["authority"], "-I", "board", "-h", f"{keys[kind]}.pub")
        settings += [f"HostKey {keys[kind]}", f"HostCertificate {keys[kind]}-cert.pub"]
    server = Sshd(tmp_path_factory.mktemp("sshd"), *settings)
    server.authorize(sshd.user_key)
    yield server
    server.stop()


@pytest.fixture
def verdict(client, server, keys):
    def decide(lines, signing=FOR_THE_HOST, kind="ed25519", settings=()):
        for path in keys["rsa"].parent.glob("*-cert.pub"):
            path.unlink()
        keygen("-s", keys["authority"], "-I", "board", "-z", "7", *signing, f"{keys[kind]}.pub")
        client.trust(lines.format(**{name: public(path) for name, path in keys.items()}))
        client.configure(f"Port {server.port}", "BatchMode yes", "UpdateHostKeys no", *settings)
        by_ssh = subprocess.run(["ssh", "-F", client.config, "board", "true"], capture_output=True, text=True)
        if by_ssh.returncode:
            return client.fails(HostKeyRefused).message
        return echoes(client.start()) and "gets in"

    return decide


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_a_certified_host_is_trusted_even_where_an_old_key_is_on_file(verdict, kind):
    assert verdict(TRUSTED + "\n* {stranger}", kind=kind) == "gets in"


@pytest.mark.parametrize(
    ("lines", "signing", "expected"),
    [
        ("@cert-authority 127.0.0.1 {authority}", FOR_THE_HOST, "gets in"),
        (TRUSTED + "\n* {ed25519}", ("-h", "-n", "other"), "gets in"),
        (TRUSTED, ("-h", "-n", "other"), "does not name 127.0.0.1"),
        (TRUSTED, (*FOR_THE_HOST, "-V", "-2d:-1d"), "has expired"),
        (TRUSTED, (*FOR_THE_HOST, "-V", "+1d:+2d"), "not valid yet"),
        (TRUSTED, (*FOR_THE_HOST, "-t", "ssh-rsa"), "SHA-1"),
        (TRUSTED, (*FOR_THE_HOST, "-O", "critical:x=y"), "has options"),
        (TRUSTED, ("-n", "127.0.0.1"), "is a user's"),
        ("@cert-authority * {stranger}", FOR_THE_HOST, "another authority"),
        ("@cert-authority elsewhere {authority}", FOR_THE_HOST, "is unknown"),
        (TRUSTED + "\n@revoked * {authority}", FOR_THE_HOST, "revoked"),
        (TRUSTED + "\n@revoked * {ed25519}", FOR_THE_HOST, "revoked"),
    ],
)
def test_which_certificates_count(verdict, lines, signing, expected):
    assert expected in verdict(lines, signing)


def test_a_certificate_names_the_alias(verdict):
    assert verdict(TRUSTED, ("-h", "-n", "bench"), settings=["HostKeyAlias bench"]) == "gets in"


@pytest.mark.parametrize(("serial", "expected"), [(7, "revoked"), (8, "gets in")])
def test_a_certificate_is_revoked_by_its_serial_number(verdict, keys, tmp_path, serial, expected):
    (tmp_path / "list").write_text(f"serial: {serial}\n")
    keygen("-k", "-s", f"{keys['authority']}.pub", "-f", tmp_path / "krl", tmp_path / "list")
    assert expected in verdict(TRUSTED, settings=[f"RevokedHostKeys {tmp_path}/krl"])


def test_a_certificate_that_was_altered_has_no_authority(keys, tmp_path):
    key = new_key(tmp_path / "host")
    keygen("-s", keys["authority"], "-I", "board", "-h", "-n", "cam-01", f"{key}.pub")
    blob = base64.b64decode((tmp_path / "host-cert.pub").read_text().split()[1])
    altered = certificate_of(Ed25519Key(data=blob.replace(b"cam-01", b"cam-02")), "cam-02")
    assert altered.objection({public(keys["authority"]).split()[1]}) == "has no valid signature"
