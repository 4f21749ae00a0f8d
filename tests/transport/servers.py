"""A real sshd and a faulty TCP proxy on the loopback address, and small programs to start through them."""

import getpass
import os
import shutil
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from tests.driving import eventually

ECHO = b"import os\nos.execvp('cat', ['cat'])"
WHOAMI = b"import os\nos.write(1, b'%10d' % os.getuid())"
DEAF = b"import os, select\nos.write(1, b'.')\npoll = select.poll()\npoll.register(1, 0)\npoll.poll(60000)"
PATIENCE = 60


def echoes(link):
    link.write(b"ping")
    return link.read(4) == b"ping"


def keygen(*args):
    return subprocess.run(
        ["ssh-keygen", "-q", *map(str, args)], check=True, capture_output=True, text=True
    ).stdout


def new_key(path, kind="ed25519", passphrase="", *more):
    keygen(
        "-t", kind, *(["-b", "2048"] if kind == "rsa" else []), "-a", "1", "-N", passphrase, "-f", path, *more
    )
    return path


def public(key):
    return " ".join(Path(f"{key}.pub").read_text().split()[:2])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Sshd:
    """Lets the user who runs the tests in, with keys of its own."""

    def __init__(self, folder, *settings):
        self.folder = folder
        self.host_keys = {
            kind: new_key(folder / f"host_{kind}", kind) for kind in ("ed25519", "ecdsa", "rsa")
        }
        self.user_key = new_key(folder / "user")
        self.authority = new_key(folder / "authority")
        self.authorize(self.user_key)
        self.log = folder / "log"
        self.port = free_port()
        lines = [
            *settings,
            f"ListenAddress 127.0.0.1:{self.port}",
            *(f"HostKey {key}" for key in self.host_keys.values()),
            f"AuthorizedKeysFile {folder}/authorized_keys",
            f"TrustedUserCAKeys {self.authority}.pub",
            f"SetEnv HOME={folder}",
            "PasswordAuthentication no",
            "KbdInteractiveAuthentication no",
            "PermitUserRC no",
            "PidFile none",
            "StrictModes no",
        ]
        (folder / "config").write_text("\n".join(lines))
        if os.getuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # root's sshd will not start without it
        sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
        assert sshd, "these tests need sshd: install openssh-server"
        self._process = subprocess.Popen([sshd, "-D", "-f", folder / "config", "-E", self.log])
        eventually(lambda: self._process.poll() is not None or "Server listening" in self.logged())
        assert self._process.poll() is None, self.logged()

    def logged(self):
        return self.log.read_text() if self.log.exists() else ""

    def authorize(self, key):
        with (self.folder / "authorized_keys").open("a") as keys:
            print(public(key), file=keys)
        return key

    def certify(self, key):
        keygen("-s", self.authority, "-I", "test", "-n", getpass.getuser(), f"{key}.pub")
        return Path(f"{key}-cert.pub")

    def stop(self):
        self._process.terminate()
        self._process.wait()


class Proxy:
    """Forwards to a port, and can cut or silence the connections that it has so far."""

    def __init__(self, port):
        self._destination = ("127.0.0.1", port)
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = self._server.getsockname()[1]
        self.connections = 0
        self._sockets = []
        self._silenced = set()
        self._stopped = threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError), self._server:
            while True:
                near, _ = self._server.accept()
                far = socket.create_connection(self._destination)
                self.connections += 1
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if source in self._silenced:
                    self._stopped.wait()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def black_hole(self):
        self._silenced.update(self._sockets)

    def cut(self):
        for sock in self._sockets:
            with sock, suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def stop(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._stopped.set()
        self.cut()
