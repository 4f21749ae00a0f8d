"""One verified, logged-in Fabric connection."""

import logging
import socket
from contextlib import suppress
from typing import Any

import fabric
from paramiko import Channel, ChannelException, SSHConfig, SSHException, Transport
from paramiko.common import OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED
from paramiko.ssh_exception import IncompatiblePeer

from jetprov.transport.deadline import within
from jetprov.transport.host_keys import HostKeyCheck
from jetprov.transport.link import StartFailed, Unreachable
from jetprov.transport.login import Login
from jetprov.transport.paramiko_internals import ClientTransport
from jetprov.transport.process import CHUNK
from jetprov.transport.sockets import JumpWire, Wire
from jetprov.transport.ssh_config import Route

# paramiko logs a traceback for each failure that it also raises.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").propagate = False

_BROKEN = (OSError, EOFError, SSHException)
# Longer than a jump host tries to connect, so that a channel that opens late is still closed.
_LATE_CHANNEL_SECONDS = 300


class Connection:
    def __init__(
        self, route: Route, wire: Wire, host_keys: HostKeyCheck, login: Login, timeout: float
    ) -> None:
        self._route = route
        self._wire = wire
        self._timeout = timeout
        try:
            self.transport = within(timeout, lambda: self._open(host_keys, login))
        except BaseException as error:
            complaint = wire.complaint()
            wire.cut()
            if isinstance(error, Exception) and not isinstance(error, Unreachable):
                raise self._handshake_failure(error, complaint) from error
            raise

    def _open(self, host_keys: HostKeyCheck, login: Login) -> Transport:
        def tuned_transport(sock: socket.socket, **options: Any) -> Transport:
            transport = ClientTransport(sock, host_keys.known_types_first, **options)
            # One deadline covers the whole login; paramiko's own for its parts must not come first.
            patience = self._timeout + 1
            transport.banner_timeout = transport.handshake_timeout = transport.channel_timeout = patience
            security = transport.get_security_options()
            security.ciphers = sorted(security.ciphers, key=lambda name: "gcm" not in name)
            return transport

        connection = fabric.Connection(
            self._route.host,
            user=self._route.user,
            port=self._route.port,
            # Empty and lazy: the route is final, and no fabric.yml or ssh config may alter it.
            config=fabric.Config(ssh_config=SSHConfig(), lazy=True),
            connect_kwargs={
                "sock": self._wire.sock,
                "auth_strategy": login,
                "transport_factory": tuned_transport,
            },
        )
        connection.client.set_missing_host_key_policy(host_keys)
        connection.open()
        # paramiko would wake ten times a second to see if it is closed, which cutting the wire tells it.
        self._wire.sock.settimeout(2)
        transport: Transport = connection.transport
        return transport

    def _handshake_failure(self, error: Exception, complaint: str) -> Unreachable:
        if isinstance(error, IncompatiblePeer):
            return Unreachable(
                f"{self._route} shares no algorithm with this client: {error}",
                "Enable a current key exchange, cipher and host key type in its sshd_config.",
            )
        if isinstance(error, TimeoutError):
            cause = f"{self._route} did not complete an SSH login in {self._timeout:g} s"
            remedy = "Check that this is its SSH port, or raise ansible_timeout."
        else:
            cause = f"the SSH handshake with {self._route} broke off"
            complaint = complaint or str(error)
            remedy = "Check that this is its SSH port and that it has finished booting."
        if self._route.proxy_command:
            remedy = f"Check that the ProxyCommand works: {self._route.proxy_command}"
        return Unreachable(f"{cause}: {complaint}" if complaint else cause, remedy)

    def spawn(self, command: str) -> "RemoteProcess":
        def execute() -> Channel:
            channel = self.transport.open_session()
            channel.exec_command(command)
            return channel

        try:
            return RemoteProcess(within(self._timeout, execute))
        except ChannelException:
            raise StartFailed(
                f"{self._route} does not let {self._route.user} run commands",
                "Check MaxSessions in its sshd_config.",
            ) from None
        except _BROKEN as error:
            raise Unreachable(
                f"{self._route} stopped answering after the login",
                "Check its network and load, and try again.",
            ) from error

    def forward(self, route: Route, timeout: float) -> Wire:
        """As a jump host, connect to the next hop."""
        destination, origin = (route.host, route.port), ("127.0.0.1", 0)
        try:
            channel = within(
                timeout,
                lambda: self.transport.open_channel(
                    "direct-tcpip", destination, origin, timeout=_LATE_CHANNEL_SECONDS
                ),
            )
        except _BROKEN as error:
            if isinstance(error, ChannelException) and error.code == OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED:
                raise Unreachable(
                    f"{self._route} does not allow forwarding to {route}",
                    "Check AllowTcpForwarding and PermitOpen in its sshd_config.",
                ) from None
            cause = (
                f"no answer in {timeout:g} s" if isinstance(error, TimeoutError) else "the connection failed"
            )
            raise Unreachable(
                f"cannot reach {route} from {self._route}: {cause}",
                "Check that it is up, and that the jump host knows it by this name and port.",
            ) from error
        return JumpWire(channel)

    def answers(self, timeout: float) -> bool:
        """Ask for a kind of channel that no server has: a refusal proves life, and costs it nothing."""
        try:
            within(
                timeout, lambda: self.transport.open_channel("ping@jetprov", timeout=_LATE_CHANNEL_SECONDS)
            )
        except SSHException:
            return self.transport.is_active()
        except (OSError, EOFError):
            return False
        return True

    def cut(self) -> None:
        self._wire.cut()
        self.transport.close()


class RemoteProcess:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def receive(self, limit: int) -> bytes:
        with suppress(*_BROKEN):
            return self._channel.recv(limit)
        return b""

    def receive_stderr(self) -> bytes:
        with suppress(*_BROKEN):
            return self._channel.recv_stderr(CHUNK)
        return b""

    def send(self, data: bytes) -> None:
        try:
            self._channel.sendall(data)
        except _BROKEN as error:
            raise BrokenPipeError from error

    def send_eof(self) -> None:
        with suppress(*_BROKEN):
            self._channel.shutdown_write()

    def exit_status(self, timeout: float) -> int | None:
        self._channel.status_event.wait(timeout)
        return self._channel.exit_status if self._channel.exit_status >= 0 else None
