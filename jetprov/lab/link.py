"""A board's only network link. The board has a network namespace to itself, and this relays SSH into it."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_CHUNK = 256 * 1024
_SOCKET_NAME = "link.sock"


async def serve(host_socket: socket.socket, ports: Mapping[str, int]) -> None:
    """Relay to sshd from the host's port, and let the board reach each board of its lab at that one's port.

    Runs inside the board's network namespace and folder; `host_socket` was opened outside.
    """
    to_sshd = partial(_relay, partial(asyncio.open_connection, "127.0.0.1", 22))
    await asyncio.start_server(to_sshd, sock=host_socket)
    await asyncio.start_unix_server(to_sshd, _SOCKET_NAME)
    for name, port in ports.items():
        to_neighbour = partial(_relay, partial(asyncio.open_unix_connection, f"../{name}/{_SOCKET_NAME}"))
        # Every address of the namespace, since systemd has yet to bring up loopback, its only interface.
        await asyncio.start_server(to_neighbour, "0.0.0.0", port)


async def _relay(
    connect: Callable[[], Awaitable[Stream]], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    try:
        far_reader, far_writer = await connect()
    except OSError:
        writer.close()
        return
    await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer), return_exceptions=True)


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while chunk := await reader.read(_CHUNK):
            writer.write(chunk)
            await writer.drain()
    finally:
        writer.close()
