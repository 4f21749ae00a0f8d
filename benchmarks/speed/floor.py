"""The least that a tool on Fabric can do: import it, log in, start Python as root, and make 30 empty calls.

Arguments: the user, the key and the ports. The sudo password is on standard input.
"""

import shlex
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import fabric

ECHO = "import os\nos.write(2, b'ready')\nwhile os.write(1, os.read(0, 99)): pass"


def visit(port):
    keys = {"key_filename": key, "look_for_keys": False, "allow_agent": False}
    with fabric.Connection("127.0.0.1", user, int(port), connect_kwargs=keys) as connection:
        connection.open()
        connection.transport.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        channel = connection.transport.open_session()
        channel.exec_command(shlex.join(["sudo", "-S", "-p", "ASKED", "python3", "-I", "-S", "-c", ECHO]))
        await_word(channel, b"ASKED")
        channel.sendall(password.encode() + b"\n")
        await_word(channel, b"ready")
        for _ in range(30):
            channel.sendall(b"{}")
            assert channel.recv(99) == b"{}"


def await_word(channel, word):
    said = b""
    while word not in said:
        said += channel.recv_stderr(999) or sys.exit(f"the board ended with {said}")


if __name__ == "__main__":
    user, key, *ports = sys.argv[1:]
    password = input()
    with ThreadPoolExecutor(len(ports)) as pool:
        list(pool.map(visit, ports))
