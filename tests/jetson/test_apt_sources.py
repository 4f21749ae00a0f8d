import itertools

import pytest

from jetprov.jetson.apt_sources import Entry, adding, missing, removing

PORTS = "http://ports.ubuntu.com/ubuntu-ports"
KEY = "Signed-By: /usr/share/keyrings/ubuntu-archive-keyring.gpg"
UBUNTU = f"""\
# Ubuntu's own
Types: deb deb-src
URIs: {PORTS}/
suites: noble
# a comment inside a field
 noble-updates
Components: main universe
{KEY}

Types: deb
URIs: {PORTS}/
Suites: noble-proposed
Components: main
Enabled: no""".splitlines()
ALL = [
    Entry.of_line(f"{kind} {PORTS} {suite} {component}")
    for kind, suite, component in itertools.product(
        ("deb", "deb-src"), ("noble", "noble-updates"), ("main", "universe")
    )
]


@pytest.mark.parametrize("entry", ALL)
def test_removing_one_source_leaves_all_others_with_their_key(entry):
    lines = removing(entry, UBUNTU)
    assert [each for each in ALL if missing(each, [lines])] == [entry]
    assert lines.count(KEY) == sum(line.startswith("Types") for line in lines) - 1
    assert removing(entry, lines) == lines
    again = adding(entry, lines)
    assert not any(missing(each, [again]) for each in ALL)
    assert KEY in again[len(lines) :]


def test_only_the_missing_components_are_added():
    entry = missing(Entry.of_line(f"deb {PORTS} noble main multiverse"), [UBUNTU])
    added = ["", "Types: deb", f"URIs: {PORTS}", "Suites: noble", "Components: multiverse", KEY]
    assert adding(entry, UBUNTU) == UBUNTU + added


def test_a_disabled_stanza_gives_nothing_and_is_left_alone():
    entry = Entry.of_line(f"deb {PORTS} noble-proposed main")
    assert (missing(entry, [UBUNTU]), adding(entry, UBUNTU), removing(entry, UBUNTU)) == (entry, None, UBUNTU)


def test_a_stanza_for_one_architecture_does_not_give_another():
    lines = [*UBUNTU[:8], "Architectures: arm64"]
    entry = Entry.of_line(f"deb [arch=armhf] {PORTS} noble main")
    assert missing(entry, [lines]) == entry
    assert adding(entry, lines)[-1] == "Architectures: armhf"
