"""This machine, for `ansible_connection: local`."""

import socket
import subprocess
from contextlib import suppress

from jetprov.transport.deadline import in_background
from jetprov.transport.process import CHUNK


class LocalProcess:
    def __init__(self, command: str) -> None:
        # Sockets, because a shutdown wakes a blocked call even if the process is root's and cannot be killed.
        self._stdin, stdin = socket.socketpair()
        self._stdout, stdout = socket.socketpair()
        self._stderr, stderr = socket.socketpair()
        with stdin, stdout, stderr:
            self._process = subprocess.Popen(
                command,
                shell=True,
                stdin=stdin.fileno(),
                stdout=stdout.fileno(),
                stderr=stderr.fileno(),
                start_new_session=True,  # keeps Ctrl-C from it, and sudo from the terminal
            )
        self._reaper = in_background(self._process.wait)

    def receive(self, limit: int) -> bytes:
        with suppress(OSError):
            return self._stdout.recv(limit)
        return b""

    def receive_stderr(self) -> bytes:
        with suppress(OSError):
            return self._stderr.recv(CHUNK)
        return b""

    def send(self, data: bytes) -> None:
        self._stdin.sendall(data)

    def send_eof(self) -> None:
        with suppress(OSError):
            self._stdin.shutdown(socket.SHUT_WR)

    def exit_status(self, timeout: float) -> int | None:
        self._reaper.join(timeout)
        status = self._process.returncode
        return status if status is not None and status >= 0 else None

    def cut(self) -> None:
        for sock in (self._stdin, self._stdout, self._stderr):
            with sock, suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)


class LocalMachine:
    def __init__(self) -> None:
        self._processes: list[LocalProcess] = []

    def spawn(self, command: str) -> LocalProcess:
        self._processes.append(LocalProcess(command))
        return self._processes[-1]

    def cut(self) -> None:
        for process in self._processes:
            process.cut()
