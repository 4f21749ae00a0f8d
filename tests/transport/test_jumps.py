from concurrent.futures import wait

import pytest
from paramiko import Message
from paramiko.common import cMSG_CHANNEL_DATA

from jetprov.transport.link import HostKeyRefused, LinkLost, Unreachable
from tests.driving import eventually
from tests.transport.servers import PATIENCE, echoes, free_port, new_key, public


def via(*hops):
    return ("-J", ",".join(f"gate:{hop.port}" for hop in hops))


def test_boards_share_one_connection_to_each_hop(client, start_proxy, background):
    first, second = start_proxy(), start_proxy()  # the board's own address, on other ports
    starts = [background(lambda: client.start(ssh_args=via(first, second))) for _ in range(6)]
    assert all(echoes(start.result(PATIENCE)) for start in starts)
    assert (first.connections, second.connections) == (1, 1)


@pytest.mark.parametrize("position", [0, 1, 2])
def test_the_key_of_every_hop_is_verified(client, sshd, start_proxy, tmp_path, position):
    hops = [start_proxy(), start_proxy(), sshd]
    keys = [public(sshd.host_keys["ed25519"])] * 3
    keys[position] = public(new_key(tmp_path / "other"))
    client.trust(*(f"[127.0.0.1]:{hop.port} {key}" for hop, key in zip(hops, keys, strict=True)))
    error = client.fails(HostKeyRefused, ssh_args=via(*hops[:2]))
    assert f"port {hops[position].port} has changed" in error.message


@pytest.mark.parametrize("silent", ["to the jump host", "to the board"])
def test_abort_frees_calls_on_a_silent_link(client, start_proxy, background, silent):
    gate, board = start_proxy(), start_proxy()
    link = client.start(port=board.port, ssh_args=via(gate), timeout=600)
    neighbour = client.start(ssh_args=via(gate))
    (board if silent == "to the board" else gate).black_hole()
    blocked = [background(lambda: link.read(1)), background(lambda: link.write(bytes(32 << 20)))]
    assert not wait(blocked, 0.5).done
    background(link.abort).result(PATIENCE)
    assert [type(call.exception(PATIENCE)) for call in blocked] == [LinkLost, LinkLost]
    if silent == "to the board":
        assert echoes(neighbour)


def test_data_that_a_close_overtook_does_not_cost_the_neighbours_their_link(client, start_proxy):
    gate = start_proxy()
    link, neighbour = client.start(ssh_args=via(gate)), client.start(ssh_args=via(gate))
    channel = link._machine._wire._channel
    late = Message()
    late.add_byte(cMSG_CHANNEL_DATA).add_int(channel.remote_chanid).add_string(b"late")
    link.abort()
    eventually(lambda: channel.transport._channels.get(channel.chanid) is None)
    assert echoes(neighbour)  # by now the jump host has forgotten the channel
    channel.transport._send_user_message(late)
    assert echoes(neighbour)


@pytest.mark.parametrize("fault", ["cut", "black_hole"])
def test_a_dead_jump_is_reopened(client, start_proxy, fault):
    gate = start_proxy()
    client.start(ssh_args=via(gate))
    getattr(gate, fault)()
    assert echoes(client.start(ssh_args=via(gate), timeout=2))
    assert gate.connections == 2


def test_a_failed_attempt_at_a_jump_is_not_remembered(client, start_proxy):
    gate = start_proxy()
    trusted = client.known_hosts.read_text()
    client.trust()
    assert "jump host" in client.fails(HostKeyRefused, ssh_args=via(gate)).message
    client.trust(trusted)
    assert echoes(client.start(ssh_args=via(gate)))


def test_a_board_that_is_down_leaves_the_jump_alone(client, start_proxy):
    gate = start_proxy()
    neighbour = client.start(ssh_args=via(gate))
    assert "from the jump host" in client.fails(Unreachable, port=free_port(), ssh_args=via(gate)).message
    assert echoes(neighbour)
    assert gate.connections == 1


def test_a_jump_that_forbids_forwarding(client, start_sshd):
    gate = start_sshd("AllowTcpForwarding no")
    client.trust(f"* {public(gate.host_keys['ed25519'])}")
    assert "AllowTcpForwarding" in client.fails(Unreachable, ssh_args=via(gate)).remedy
