"""A link to each board that counts bytes, and can add delay."""

import queue
import socket
import threading
import time
from contextlib import suppress


def _in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


class Relay:
    def __init__(self, port, round_trip_seconds=0.0):
        self.carried = []
        self._destination = ("127.0.0.1", port)
        self._one_way = round_trip_seconds / 2
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = self._server.getsockname()[1]
        _in_background(self._accept)

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError), self._server:
            while True:
                _in_background(self._connect, self._server.accept()[0])

    def _connect(self, near):
        # TCP's own handshake.
        time.sleep(2 * self._one_way)
        far = socket.create_connection(self._destination)
        for source, sink in ((near, far), (far, near)):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            under_way = queue.SimpleQueue()
            _in_background(self._take, source, under_way)
            _in_background(self._give, sink, under_way)

    def _take(self, source, under_way):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                self.carried.append(len(data))
                under_way.put((time.monotonic() + self._one_way, data))
        under_way.put(None)

    def _give(self, sink, under_way):
        with suppress(OSError):
            for due, data in iter(under_way.get, None):
                time.sleep(max(due - time.monotonic(), 0))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
