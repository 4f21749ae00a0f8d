"""The slow board, the table of known faults, and when a rule offers no repair."""

from dataclasses import replace

import pytest

from jetprov.jetson.known_faults import Setup, ahead, of
from jetprov.report.model import TaskReport
from jetprov.rules.util import topics
from jetprov.rules.util.evaluate import all_rules, judge, judge_fleet
from tests.rules.healthy import JETSON, board, jetson, packages, timed


def slow_ones(*boards):
    verdicts = judge_fleet({str(number): board(one) for number, one in enumerate(boards)})
    return [int(name) for name, verdict in verdicts.items() if verdict.outcomes["slow-board"] == "fired"]


@pytest.mark.parametrize(
    ("figures", "higher_is_better", "slow"),
    [
        ([10, 10.3, 9.8, 11.6], False, [3]),
        ([10, 10.3, 9.8, 10.9], False, []),
        ([10, 10.3, 9.8, 7], False, []),
        ([30, 29, 31, 25], True, [3]),
        ([10, 11.3], False, []),
        ([10, 12], False, [1]),
        ([10, 10.1, 9.9, 10, 10.2, 14, 15], False, [5, 6]),
        ([8, 9, 10, 11, 12], False, []),
    ],
)
def test_a_board_is_slow_only_if_it_stands_out(figures, higher_is_better, slow):
    assert slow_ones(*(timed(figure, higher_is_better) for figure in figures)) == slow


def test_boards_of_another_kind_are_not_compared():
    saving = jetson(power_mode="15W") | {topics.declared: {"jetson_power_mode": "15W"}}
    assert slow_ones(timed(10), timed(10), timed(20) | jetson(module="Nano"), timed(20) | saving) == []


@pytest.mark.parametrize(
    ("setup", "subjects"),
    [
        (Setup("36.4.3", "tegra234", versions={"docker-ce": "5:27.5.1-1~ubuntu.22.04~jammy"}), ""),
        (Setup("36.4.3", "tegra234", versions={"docker-ce": "5:28.0.0-1~ubuntu"}), "docker-ip-set"),
        (Setup("36.4.3", "tegra234", versions={"docker.io": "28.2.2-0ubuntu1"}), "docker-iptable-raw"),
        (Setup("36.4.3", "tegra234", versions={"docker.io": "28.2.2"}, modules=["iptable_raw"]), ""),
        (Setup("36.4.3", "tegra234", versions={"snapd": "2.71+ubuntu22.04"}), "snapd"),
        (Setup("36.4.3", "tegra234", versions={"snapd": "2.68.5"}), ""),
        (Setup("35.5.0", "tegra194", versions={"snapd": "2.71"}), "uefi-variables-corrupt"),
        (Setup("35.6.0", "tegra234"), ""),
        (Setup("32.5.2"), "case-a"),
    ],
)
def test_known_faults(setup, subjects):
    assert [one.subject for one in of(setup)] == subjects.split()


def test_a_change_is_warned_of_only_the_faults_that_it_brings():
    def brought(now, release, **installing):
        return [one.subject for one in ahead(replace(JETSON, l4t=now), release, installing)]

    assert brought("36.4.3", "36.4.7") == ["large-allocations"]
    assert brought("36.4.7", None, snapd="2.70", curl="8") == ["snapd"]
    assert brought("36.4.7", "36.4.4") == []


def declared(**variables):
    return {topics.declared: {"jetson_packages": {}, **variables}}


UNPINNED = packages("core", "cuda", "bootloader", "kernel", held=False)
CHECKED_ONLY = TaskReport(name="Check", module="jetson_bsp", after={"l4t": "35.4.1"})


@pytest.mark.parametrize(
    ("rule", "fault", "repairs"),
    [
        ("bsp-unpinned", UNPINNED, True),
        ("bsp-unpinned", UNPINNED | declared(jetson_l4t="35.4"), True),
        ("bsp-unpinned", UNPINNED | declared(jetson_l4t="35.5.0"), False),
        ("bsp-unpinned", UNPINNED | declared(jetson_l4t="unpinned"), False),
        ("bsp-unpinned", UNPINNED | {topics.tasks: [CHECKED_ONLY]}, False),
        ("bsp-partly-held", packages("cuda", held=False), True),
        ("bsp-partly-held", packages("cuda", held=False, version="35.5.0-20240219203809"), False),
        ("dpkg-unfinished", {topics.broken_packages: ["curl"]}, True),
        ("dpkg-unfinished", {topics.broken_packages: ["curl", "nvidia-l4t-bootloader"]}, False),
    ],
)
def test_a_repair_needs_one_safe_answer(rule, fault, repairs):
    readings = board(declared(), fault)
    (finding,) = (one for one in judge(readings).findings if one.rule == rule)
    assert bool(all_rules()[rule].repair(readings, finding)) == repairs
