"""The facts that are for templates alone. The differential suite compares them with Ansible's on a board."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.errors import UnreadableOutput
from jetprov.facts.system import Interface, date_time, full_name, memory, network

ROUTES = """\
Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT
l4tbr0\t00000000\t6437A8C0\t0003\t0\t0\t32766\t00000000\t0\t0\t0
eth0\t00000000\t0100000A\t0003\t0\t0\t100\t00000000\t0\t0\t0
eth0\t0000000A\t00000000\t0001\t0\t0\t100\t00FFFFFF\t0\t0\t0
"""
INTERFACES = {
    name: Interface(mtu=1500, ipv4={"address": address, "netmask": "255.255.255.0", "broadcast": "0.0.0.0"})
    for name, address in {"lo": "127.0.0.1", "eth0": "10.0.0.7", "l4tbr0": "192.168.55.1"}.items()
}


def test_the_default_route_is_the_one_with_the_lowest_metric():
    facts = network({**INTERFACES, "become": Interface()}, ROUTES)
    default = [facts["default_ipv4"][key] for key in ("interface", "address", "gateway", "network", "prefix")]
    assert default == ["eth0", "10.0.0.7", "10.0.0.1", "10.0.0.0", "24"]
    assert facts["all_ipv4_addresses"] == ["10.0.0.7", "192.168.55.1"]
    assert "become" not in facts
    assert network(INTERFACES, ROUTES.splitlines()[0])["default_ipv4"] == {}


def test_the_time_is_the_boards_own_and_iso8601_is_utc():
    time = date_time(86399.5, "JST", 9 * 3600)
    assert [time[key] for key in ("date", "hour", "tz_offset", "epoch")] == [
        "1970-01-02",
        "08",
        "+0900",
        "86399",
    ]
    assert time["iso8601"] == "1970-01-01T23:59:59Z"


def test_the_full_name_comes_from_the_hosts_file():
    hosts = "127.0.0.1 localhost.localdomain localhost\n127.0.1.1 cam.example.org cam # nx"
    assert [full_name(node, hosts) for node in ("cam", "nx")] == ["cam.example.org", "nx"]


def test_memory_that_cannot_be_read_is_no_zero():
    with pytest.raises(UnreadableOutput, match="MemTotal"):
        memory("MemTotal: 4059356 kB")


@given(st.lists(st.sampled_from([*ROUTES.split(), "\n", "-1", "FFFFFFFFF"])))
def test_any_routing_table_is_read_or_refused(words):
    try:
        facts = network(INTERFACES, ROUTES + " ".join(words))
    except UnreadableOutput:
        return
    assert facts["default_ipv4"]["interface"] in INTERFACES
