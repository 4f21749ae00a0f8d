"""A board's only network link. The board has a network namespace to itself, and this relays SSH into it."""

import asyncio
import ctypes
import socket
import struct
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_CHUNK = 256 * 1024
_PATIENCE_SECONDS = 0.2
_SOCKET_NAME = "link.sock"
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_SO_ATTACH_FILTER, _SO_DETACH_FILTER = 26, 27
# The socket filter "return 0". A socket that has it acknowledges nothing, not even a keepalive.
_RETURN_ZERO = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))
_DROP_EVERY_PACKET = struct.pack("HP", 1, ctypes.addressof(_RETURN_ZERO))


class Link:
    """Runs inside the board's network namespace and folder; `host_socket` was opened outside."""

    def __init__(self, host_socket: socket.socket) -> None:
        self._received = 0
        self._has_received = asyncio.Event()
        self._host_socket = host_socket
        self._ends: set[asyncio.StreamWriter] = set()
        self._is_cut = False
        self._flowing = asyncio.Event()
        self._flowing.set()

    async def serve(self, ports: Mapping[str, int]) -> None:
        """Relay the host's port to sshd, and let the board reach each board of its lab at that one's port."""
        to_sshd = partial(self._relay, partial(asyncio.open_connection, "127.0.0.1", 22))
        await asyncio.start_server(to_sshd, sock=self._host_socket)
        await asyncio.start_unix_server(to_sshd, _SOCKET_NAME)
        for name, port in ports.items():
            neighbour = partial(asyncio.open_unix_connection, f"../{name}/{_SOCKET_NAME}")
            # Every address of the namespace, since systemd has yet to bring up loopback, its only interface.
            await asyncio.start_server(partial(self._relay, neighbour), "0.0.0.0", port)

    async def bytes_received(self, beyond: int) -> int:
        async def passed() -> None:
            while self._received <= beyond:
                self._has_received.clear()
                await self._has_received.wait()

        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(passed(), _PATIENCE_SECONDS)
        return self._received

    def cut(self) -> None:
        self.restore()
        self._is_cut = True
        self._set_option(socket.SO_LINGER, _RESET_ON_CLOSE)
        for end in self._ends:
            end.transport.abort()

    def stall(self) -> None:
        self._is_cut = False
        self._flowing.clear()
        self._host_socket.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, _DROP_EVERY_PACKET)
        self._set_option(_SO_ATTACH_FILTER, _DROP_EVERY_PACKET)

    def restore(self) -> None:
        self._is_cut = False
        self._flowing.set()
        with suppress(FileNotFoundError):
            self._host_socket.setsockopt(socket.SOL_SOCKET, _SO_DETACH_FILTER, 0)
        self._set_option(_SO_DETACH_FILTER, 0)

    def _set_option(self, option: int, value: int | bytes) -> None:
        for end in self._ends:
            # It may have closed a moment ago.
            with suppress(OSError):
                end.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, option, value)

    async def _relay(
        self,
        connect: Callable[[], Awaitable[Stream]],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        ends = [writer]
        self._ends.add(writer)
        try:
            await self._flowing.wait()
            if self._is_cut:
                return
            far_reader, far_writer = await connect()
            ends.append(far_writer)
            self._ends.add(far_writer)
            copies = self._copy(reader, far_writer, counted=True), self._copy(far_reader, writer)
            await asyncio.gather(*copies, return_exceptions=True)
        except OSError:
            return
        finally:
            self._ends.difference_update(ends)
            writer.close()

    async def _copy(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, counted: bool = False
    ) -> None:
        try:
            while chunk := await reader.read(_CHUNK):
                await self._flowing.wait()
                writer.write(chunk)
                if counted:
                    self._received += len(chunk)
                    self._has_received.set()
                await writer.drain()
        finally:
            await self._flowing.wait()
            writer.close()
