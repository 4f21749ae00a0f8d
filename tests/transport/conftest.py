import sys
import threading
from concurrent.futures import Future
from contextlib import ExitStack

import pytest

from jetprov.transport.connector import Connector
from jetprov.transport.deadline import settle
from jetprov.transport.link import HostKeyRefused
from jetprov.transport.target import Privilege, Target
from tests.transport.servers import ECHO, Proxy, Sshd, public


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    server = Sshd(tmp_path_factory.mktemp("sshd"))
    yield server
    server.stop()


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_sshd(tmp_path_factory, cleanup, sshd):
    """Another server, with host keys of its own, that takes the same user key."""

    def start(*settings):
        server = Sshd(tmp_path_factory.mktemp("sshd"), *settings)
        cleanup.callback(server.stop)
        server.authorize(sshd.user_key)
        return server

    return start


@pytest.fixture
def start_proxy(cleanup, sshd):
    def start():
        proxy = Proxy(sshd.port)
        cleanup.callback(proxy.stop)
        return proxy

    return start


class Client:
    """A user whose ssh config sends every name to the test server, and who trusts its key on any port."""

    def __init__(self, folder, sshd, connector):
        self._sshd = sshd
        self.connector = connector
        self.config = folder / "ssh_config"
        self.known_hosts = folder / "known_hosts"
        self.trust(f"[127.0.0.1]:* {public(sshd.host_keys['ed25519'])}")
        self.configure()

    def trust(self, *lines):
        self.known_hosts.write_text("".join(f"{line}\n" for line in lines))

    def configure(self, *lines, key=None):
        defaults = [
            "Host *",
            "HostName 127.0.0.1",
            f"Port {self._sshd.port}",
            f'IdentityFile "{key or self._sshd.user_key}"',
            "IdentityAgent none",
            f"UserKnownHostsFile {self.known_hosts}",
            "GlobalKnownHostsFile none",
        ]
        self.config.write_text("\n".join([*lines, *defaults, ""]))

    def start(self, program=ECHO, privilege=Privilege.USER, ssh_args=(), **settings):
        settings = {"host": "board", "python": sys.executable, **settings}
        target = Target(name="cam-01", ssh_args=("-F", str(self.config), *ssh_args), **settings)
        return self.connector.start(target, program, privilege)

    def fails(self, kind, **settings):
        """Every failure is one line of cause and one of remedy."""
        with pytest.raises(kind) as caught:
            self.start(**settings)
        assert isinstance(caught.value, HostKeyRefused) == (kind is HostKeyRefused)
        assert len(str(caught.value).splitlines()) == 2
        assert "cam-01" not in str(caught.value)
        return caught.value


@pytest.fixture
def client(tmp_path, sshd):
    with Connector() as connector:
        yield Client(tmp_path, sshd, connector)


@pytest.fixture
def background():
    """Runs a call in a daemon thread, so that one that hangs fails its test and not the whole run."""

    def submit(work):
        future = Future()
        threading.Thread(target=settle, args=(future, work), daemon=True).start()
        return future

    return submit
