"""What an SSH connection runs over: TCP, a ProxyCommand or a channel of a jump host.

Each is a real socket of the connection's own, so shutting it down frees every blocked call at once
and touches nothing that other boards share.
"""

import math
import os
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import suppress

from paramiko import Channel, SSHException

from jetprov.transport.deadline import in_background, within
from jetprov.transport.link import Unreachable, one_line
from jetprov.transport.paramiko_internals import send_nothing_after_close
from jetprov.transport.process import CHUNK
from jetprov.transport.ssh_config import Route

_MAX_KEEPALIVE_SECONDS = 32767
_NUMERIC = socket.NI_NUMERICHOST | socket.NI_NUMERICSERV


class Wire:
    def __init__(self, sock: socket.socket) -> None:
        self.sock = sock

    def cut(self) -> None:
        with suppress(OSError):
            self.sock.shutdown(socket.SHUT_RDWR)
        self.sock.close()

    def complaint(self) -> str:
        """What the wire knows about its own failure."""
        return ""


class TcpWire(Wire):
    def __init__(self, route: Route, timeout: float) -> None:
        super().__init__(_connect(route, timeout))
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # paramiko's keepalive never waits for an answer; the kernel's does.
        self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        interval = min(math.ceil(timeout / 3), _MAX_KEEPALIVE_SECONDS)
        for name, value in {
            "TCP_KEEPIDLE": interval,
            "TCP_KEEPINTVL": interval,
            "TCP_KEEPCNT": 2,
            "TCP_USER_TIMEOUT": math.ceil(min(timeout, _MAX_KEEPALIVE_SECONDS) * 1000),
        }.items():
            if hasattr(socket, name):  # not all exist outside Linux
                self.sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _connect(route: Route, timeout: float) -> socket.socket:
    where = "HostName and Port in your ssh config" if route.is_jump else "ansible_host and ansible_port"
    try:
        addresses = within(
            timeout, lambda: socket.getaddrinfo(route.host, route.port, type=socket.SOCK_STREAM)
        )
    except (OSError, UnicodeError):
        raise Unreachable(
            f"the name {route.host} was not found",
            f"Check its spelling, or give the address in {'ProxyJump' if route.is_jump else 'ansible_host'}.",
        ) from None
    failure = OSError()
    for *_, address in addresses:
        try:
            return socket.create_connection((socket.getnameinfo(address, _NUMERIC)[0], route.port), timeout)
        except OSError as error:
            failure = error
    if isinstance(failure, ConnectionRefusedError):
        raise Unreachable(f"{route} refused the connection", f"Check that sshd runs there, and {where}.")
    cause = f"no answer in {timeout:g} s" if isinstance(failure, TimeoutError) else failure.strerror
    raise Unreachable(f"cannot reach {route}: {cause}", f"Check its power and network, and {where}.")


class CommandWire(Wire):
    """paramiko's own ProxyCommand runs no shell, and spins when the command ends."""

    def __init__(self, command: str) -> None:
        ours, theirs = socket.socketpair()
        super().__init__(ours)
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (lives until the cut)
        with theirs:
            end = theirs.fileno()
            self._process = subprocess.Popen(
                command, shell=True, stdin=end, stdout=end, stderr=self._stderr, start_new_session=True
            )
        self._first_cut = threading.Lock()

    def cut(self) -> None:
        super().cut()
        if self._first_cut.acquire(blocking=False):
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGTERM)
            in_background(self._process.wait)
            self._stderr.close()

    def complaint(self) -> str:
        said = one_line(os.pread(self._stderr.fileno(), CHUNK, 0))
        return f"the ProxyCommand said: {said}" if said else ""


class JumpWire(Wire):
    """Relays a channel, so that only the relay's threads ever wait for the shared connection."""

    def __init__(self, channel: Channel) -> None:
        ours, relay = socket.socketpair()
        super().__init__(ours)
        self._channel = channel
        send_nothing_after_close(channel)

        def both_ways() -> None:
            with relay:
                outward = in_background(lambda: _copy(relay, channel))
                _copy(channel, relay)
                with suppress(OSError):
                    relay.shutdown(socket.SHUT_RDWR)
                self._close_channel()
                outward.join()

        in_background(both_ways)

    def cut(self) -> None:
        super().cut()
        in_background(self._close_channel)

    def _close_channel(self) -> None:
        with suppress(OSError, EOFError, SSHException):
            self._channel.close()


def _copy(source: socket.socket | Channel, sink: socket.socket | Channel) -> None:
    with suppress(OSError, EOFError, SSHException):
        while data := source.recv(CHUNK):
            sink.sendall(data)
