import pytest

from jetprov.errors import UnreadableOutput
from jetprov.facts import platform

X86 = "".join(f"processor\t: {n}\nphysical id\t: 0\nsiblings\t: 4\ncpu cores\t: 2\n" for n in range(4))


@pytest.mark.parametrize(
    ("cpuinfo", "counts"), [("processor\t: 0\nprocessor\t: 1\n", [2, 1, 1]), (X86, [1, 2, 2])]
)
def test_sockets_cores_and_threads(cpuinfo, counts):
    assert list(platform.processors(cpuinfo).values()) == counts


def test_a_repeated_kernel_argument():
    assert platform.kernel_arguments("console=ttyTCU0 quiet console=tty0\n") == {
        "cmdline": {"console": "tty0", "quiet": True},
        "proc_cmdline": {"console": ["ttyTCU0", "tty0"], "quiet": True},
    }


def test_the_resolver():
    text = "# made by hand\nnameserver 127.0.0.53\n\noptions edns0 ndots:2\nsearch a b\n"
    assert platform.resolver(text) == {
        "nameservers": ["127.0.0.53"],
        "options": {"edns0": True, "ndots": "2"},
        "search": ["a", "b"],
    }


def test_the_default_ipv6_address_is_a_global_one():
    zero, local, public = "0" * 32, "fe80" + "0" * 27, "fd00" + "0" * 27
    addresses = f"{zero[1:]}1 01 80 10 80 lo\n{local}2 02 40 20 80 eth0\n{public}2 02 40 00 80 eth0\n"
    found = platform.ipv6(addresses, f"{zero} 00 {zero} 00 {local}1 00000400 00000001 00000000 00000003 eth0")
    assert found["all_ipv6_addresses"] == ["fe80::2", "fd00::2"]
    assert (found["default_ipv6"]["address"], found["default_ipv6"]["gateway"]) == ("fd00::2", "fe80::1")
    with pytest.raises(UnreadableOutput, match="noise"):
        platform.ipv6("noise", "")
