"""Every use of paramiko's private parts. pyproject.toml allows only the minor version that is tested."""

import queue
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from paramiko import Channel, Message, PKey, Transport
from paramiko.agent import AgentSSH
from paramiko.common import MSG_SERVICE_ACCEPT, cMSG_CHANNEL_CLOSE
from paramiko.kex_curve25519 import KexCurve25519

# The standard's name for what paramiko knows only as curve25519-sha256@libssh.org.
_CURVE25519 = "curve25519-sha256"
_LOGIN_MESSAGES = (MSG_SERVICE_ACCEPT, *range(50, 80))


class ClientTransport(Transport):
    """Asks for host keys in a given order. paramiko's own always puts certificates last."""

    def __init__(
        self, sock: socket.socket, order: Callable[[Sequence[str]], list[str]], **options: Any
    ) -> None:
        super().__init__(sock, **options)
        self._order_host_keys = order
        private: Any = self
        private._kex_info = {**private._kex_info, _CURVE25519: KexCurve25519}
        security = self.get_security_options()
        security.kex = [*security.kex, _CURVE25519]

    @property
    def preferred_keys(self) -> Sequence[str]:
        return self._order_host_keys(super().preferred_keys)


class LoginMessages:
    """Takes the place of paramiko's AuthHandler, and hands the messages of a login to the caller."""

    def __init__(self, transport: Transport) -> None:
        self.succeeded = False
        private: Any = transport
        self._transport = private
        self._received: queue.SimpleQueue[tuple[int, Message] | None] = queue.SimpleQueue()
        self._handler_table = {number: partial(self._note, number) for number in _LOGIN_MESSAGES}
        private.auth_handler = self

    @property
    def session_id(self) -> bytes:
        return bytes(self._transport.session_id)

    @property
    def signature_algorithms(self) -> list[str]:
        """Those that the server says it takes. It has said so by the time of its first answer."""
        return (
            bytes(self._transport.server_extensions.get("server-sig-algs", b"")).decode("latin-1").split(",")
        )

    def send(self, message: Message) -> None:
        self._transport._send_user_message(message)

    def receive(self) -> tuple[int, Message]:
        """Raises EOFError once the server has hung up."""
        while self._transport.is_active() or not self._received.empty():
            with suppress(queue.Empty):
                if received := self._received.get(timeout=1):
                    return received
        raise EOFError

    def _note(self, number: int, message: Message) -> None:
        if not self.succeeded:
            self._received.put((number, message))

    # The transport calls these two.
    def is_authenticated(self) -> bool:
        return self.succeeded

    def abort(self) -> None:
        self._received.put(None)


def agent_keys(connected: socket.socket) -> dict[bytes, PKey]:
    """By public key. paramiko's public Agent reads only $SSH_AUTH_SOCK, and has no timeout."""
    agent: Any = AgentSSH()
    agent._connect(connected)
    for key in agent.get_keys():
        key.inner_key = None  # or a certificate would ask the agent for its bare key's signature
    return {key.blob: key for key in agent.get_keys()}


def send_nothing_after_close(channel: Channel) -> None:
    """paramiko lets one thread's close overtake another's data.

    sshd answers data for a closed channel by dropping the whole connection, with every other board behind it.
    """
    guard: Any = _NothingAfterClose(channel.transport)
    channel.transport = guard


class _NothingAfterClose:
    def __init__(self, transport: Any) -> None:
        self._transport = transport
        self._lock = threading.Lock()
        self._closed = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def _send_user_message(self, message: Message) -> None:
        with self._lock:
            if not self._closed:
                self._closed = message.asbytes().startswith(cMSG_CHANNEL_CLOSE)
                self._transport._send_user_message(message)
