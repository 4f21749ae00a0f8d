import random
import socket
import subprocess
import sys
from concurrent.futures import wait

import pytest

from jetprov.transport.link import LinkLost
from tests.driving import eventually
from tests.transport.servers import DEAF, PATIENCE, echoes

here_and_there = pytest.mark.parametrize("local", [False, True], ids=["ssh", "local"])
FLOOD = bytes(32 << 20)  # more than all the windows and buffers on the way


@here_and_there
def test_every_byte_value_survives_a_transfer_larger_than_the_window(client, local, background):
    link = client.start(local=local)
    data = random.Random(0).randbytes(5 << 20)
    sending = background(lambda: link.write(data))
    assert link.read(1) + link.read(len(data) - 1) == data
    sending.result(PATIENCE)


@here_and_there
def test_a_large_program_runs_as_main_and_owns_the_very_next_byte(client, local):
    padding = random.Random(0).randbytes(200_000).hex()
    program = f"# é {padding}\nimport os, sys\nos.write(1, os.read(0, 1) + __name__.encode())\n"
    program += "os.write(1, bytes([sys.flags.isolated, sys.flags.no_site, os.isatty(0)]))"
    link = client.start(program.encode(), local=local)
    link.write(b">")
    assert link.read(12) == b">__main__\1\1\0"


@here_and_there
def test_a_crash_is_a_lost_link_with_the_last_words(client, local):
    link = client.start(b"import os\nos.write(1, b'ab')\nraise ValueError('broken')", local=local)
    with pytest.raises(LinkLost, match=r"unreachable, outcome unknown.*ValueError: broken"):
        link.read(3)
    with pytest.raises(LinkLost):
        link.write(FLOOD)


@here_and_there
def test_a_flood_of_stderr_does_not_stall_stdout(client, local, background):
    program = b"import sys\nsys.stderr.write('x' * 6000000)\nsys.stderr.flush()\nprint('ok')"
    link = client.start(program, local=local)
    assert background(lambda: link.read(2)).result(PATIENCE) == b"ok"


@here_and_there
def test_close_sends_eof_and_can_be_repeated(client, local, tmp_path):
    link = client.start(f"import os\nos.read(0, 1)\nopen('{tmp_path}/ended', 'w')".encode(), local=local)
    link.close()
    link.close()
    eventually((tmp_path / "ended").exists)
    with pytest.raises(LinkLost):
        link.write(b"x")


@here_and_there
def test_abort_frees_a_blocked_read_and_write(client, local, background):
    link = client.start(DEAF, local=local)
    link.read(1)
    blocked = [background(lambda: link.read(1)), background(lambda: link.write(FLOOD))]
    assert not wait(blocked, 0.3).done
    link.abort()
    assert [type(call.exception(PATIENCE)) for call in blocked] == [LinkLost, LinkLost]


@here_and_there
def test_leaving_the_connector_cuts_open_links(client, local):
    with client.connector:
        link = client.start(local=local)
    with pytest.raises(LinkLost):
        echoes(link)


def test_a_cut_link_raises_instead_of_reading_nothing(client, start_proxy):
    proxy = start_proxy()
    link = client.start(port=proxy.port)
    proxy.cut()
    with pytest.raises(LinkLost, match="unreachable, outcome unknown"):
        link.read(1)


def test_close_returns_on_a_silent_link(client, start_proxy, background):
    proxy = start_proxy()
    link = client.start(port=proxy.port, timeout=600)
    proxy.black_hole()
    writing = background(lambda: link.write(FLOOD))
    background(link.close).result(PATIENCE)
    assert isinstance(writing.exception(PATIENCE), LinkLost)


def test_the_socket_is_tuned_for_latency_and_dead_peers(client):
    transport = client.start(timeout=21)._machine.transport
    assert transport.sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
    assert transport.sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
    assert transport.sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == 7
    assert transport.sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT) == 21_000
    assert "gcm" in transport.local_cipher


def test_writes_go_out_one_packet_at_a_time(client, monkeypatch):
    link = client.start()
    sizes = []
    monkeypatch.setattr("paramiko.Channel.sendall", lambda _, data: sizes.append(len(data)))
    link.write(bytes(70_000))
    assert sizes == [32768, 32768, 4464]


def test_a_local_run_never_imports_the_ssh_libraries():
    script = (
        "import sys\n"
        "from jetprov.transport.connector import Connector, Privilege, Target\n"
        "target = Target('a', 'a', local=True, python=sys.executable)\n"
        "Connector().start(target, b'', Privilege.USER).close()\n"
        "sys.exit('fabric' in sys.modules or 'paramiko' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
