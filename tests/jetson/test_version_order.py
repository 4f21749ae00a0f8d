"""Package versions are in dpkg's order."""

import random
import subprocess
from itertools import pairwise

import pytest

from jetprov.jetson import version_change_packages
from jetprov.jetson.versions import dpkg_order
from tests.jetson.test_decisions import installed, offers, wish

CHECK = 'check() { dpkg --compare-versions "$@" || echo "$@"; }'
KNOWN = "1 1.0 1.00 1-0 0:1 1~ 1~~ 1~~a 1a 1+ 1.0-1~b 1-1-1 2.0~rc1-1 2.0-1 1:0.9 1:1:1 0 0~ 6.2+b77 6.2-b77"


def test_the_order_is_that_of_dpkg():
    chance = random.Random(15)

    def part(letters):
        return "".join(chance.choices(letters, k=chance.randrange(4)))

    versions = KNOWN.split() + [
        chance.choice(["", "", "0:", "1:"])
        + chance.choice("012")
        + part("0019.+~aZ")
        + chance.choice(["", f"-{chance.choice('01~a')}{part('01.+~b')}"])
        for _ in range(250)
    ]
    # If dpkg agrees about all neighbours, it agrees about every pair.
    claims = [
        f"check {a} {'eq' if dpkg_order(a) == dpkg_order(b) else 'lt'} {b}"
        for a, b in pairwise(sorted(versions, key=dpkg_order))
    ]
    done = subprocess.run(["sh"], input="\n".join([CHECK, *claims]), capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("", "")


@pytest.mark.parametrize(
    ("found", "declared", "way"),
    [
        ("2.0~rc1-1", "2.0-1", "up"),
        ("2.0-1", "2.0~rc1-1", "down"),
        ("1.1.1f-1", "1.1.1b-2", "down"),
        ("1:2.0-1", "2:1.0-1", "up"),
        ("2:1.0-1", "1:2.0-1", "down"),
        ("5:27.5.1-1", "28.0", "up"),
    ],
)
def test_which_way_a_package_goes(found, declared, way):
    assert wish(installed("36.4.3", f"app={found}"), app=declared).needs == [f"jetson_bsp_{way}grade"]


def test_a_release_is_chosen_over_its_candidate():
    board, on_offer = installed("36.4.3", "app=1.0-1"), offers("app=2.0-1", "app=2.0~rc2-1")
    request = version_change_packages.request_for(wish(board, app="2.0"), board, on_offer, [])
    assert request.install == {"app": "2.0-1"}
