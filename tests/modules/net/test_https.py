"""Requests over TLS from the board with the oldest Python, to a server and an issuer that the test makes."""

import json
from datetime import datetime, timedelta, timezone

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

BOARDS = ["agx-xavier-32.4.3"]
SITE = "https://localhost:8443"
SERVER = """
import http.server, ssl
context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="issuer.pem")
context.verify_mode = ssl.CERT_OPTIONAL
context.load_cert_chain("localhost.pem")
class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        is_known = self.connection.getpeercert() or self.headers["Authorization"]
        super().do_GET() if is_known or "private" not in self.path else self.send_error(403)
server = http.server.ThreadingHTTPServer(("127.0.0.1", 8443), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""


def certificates(*names):
    """Each with its key. The first is the issuer of all."""
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in names}
    subjects = {name: x509.Name.from_rfc4514_string(f"CN={name}") for name in names}
    now, day, pem = datetime.now(timezone.utc), timedelta(days=1), serialization.Encoding.PEM
    for serial, (name, key) in enumerate(keys.items(), 1):
        builder = (
            x509.CertificateBuilder(subjects[names[0]], subjects[name], key.public_key(), serial)
            .not_valid_before(now - day)
            .not_valid_after(now + day)
            .add_extension(x509.BasicConstraints(serial == 1, None), critical=True)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        )
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        yield name, (builder.sign(keys[names[0]], hashes.SHA256()).public_bytes(pem) + private).decode()


def test_certificates_are_checked_and_logins_are_not_shown(work):
    files = {f"{name}.pem": text for name, text in certificates("issuer", "localhost", "client")}
    files |= {"server.py": SERVER, "private": "private", "key": "ssh-rsa AAAA"}
    writing = "\n".join(f"cat >{name} <<'END'\n{text}\nEND" for name, text in files.items())
    work.sh(f"""set -e; cd /opt/app\n{writing}
        systemd-run --quiet --collect --unit tls -p WorkingDirectory=/opt/app python3.11 server.py
        timeout 60 bash -c 'until (: </dev/tcp/127.0.0.1/8443) 2>/dev/null; do sleep 0.05; done'
    """)
    trusting, login = "ca_path: /opt/app/issuer.pem", "https://me:in%2Bthe-url@localhost:8443"
    by_default = "environment: {SSL_CERT_FILE: /opt/app/issuer.pem}"
    refused = {
        f"get_url: {{url: '{SITE}/key', dest: /opt/app/no}}": "check the board's date",
        f"uri: {{url: 'https://127.0.0.1:8443/key', {trusting}}}": "doesn't match 'localhost'",
        f"uri: {{url: '{SITE}/key', ca_path: /none}}": "'ca_path' names /none",
        f"uri: {{url: '{SITE}/private', {trusting}}}": "403",
        f"authorized_key: {{user: root, key: '{SITE}/key?in-the-query'}}": "CERTIFICATE_VERIFY_FAILED",
        f"apt: {{deb: '{SITE}/none.deb?in-the-query'}}, {by_default}": "the server answered 404",
    }
    allowed = [
        f"get_url: {{url: '{SITE}/key', dest: /opt/app/one, validate_certs: false}}",
        f"get_url: {{url: '{login}/private', dest: /opt/app/two, {trusting}}}, register: got",
        f"uri: {{url: '{SITE}/private', {trusting}, client_cert: /opt/app/client.pem}}",
        f"uri: {{url: '{SITE}/key', {trusting}, password: an-argument, headers: {{X-Api-Key: a-header}}}}",
        f"authorized_key: {{user: root, key: '{SITE}/key', path: /opt/app/three}}, {by_default}",
        "debug: {msg: '{{ got.url }} an-argument a-header'}",
    ]
    tasks = [*allowed, *(f"{case}, ignore_errors: true" for case in refused)]
    report = work.apply(work.playbook("".join(f"- {{{task}}}\n" for task in tasks))).expect(0)
    for task, cause in zip(report.host["tasks"][len(allowed) :], refused.values(), strict=True):
        assert (task["status"], cause in task["message"]) == ("failed", True), task
    assert work.sh("cd /opt/app; cat one two three").splitlines() == [
        "ssh-rsa AAAA",
        "private",
        "ssh-rsa AAAA",
    ]
    shown = json.dumps(report.report) + work.sh("grep -rh '' /var/lib/jetprov")
    assert [one for one in ("the-url", "an-argument", "a-header", "in-the-query") if one in shown] == []
