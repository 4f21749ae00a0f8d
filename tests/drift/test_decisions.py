"""What counts as drift, as news and as a failure, without a board."""

import subprocess
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jetprov.drift.declared import of_tasks, pass_over
from jetprov.drift.exit_policy import Policy, judge
from jetprov.drift.states import Shift, filled, part_of, shifted, shifts, state_of
from jetprov.drift.summarize import told, unignored
from jetprov.drift.task_keys import declaration_of, stored_key
from jetprov.drift.unreported import recognise
from jetprov.engine.task.drift_status import review
from jetprov.engine.task.results import ItemResult
from jetprov.errors import UnreadableOutput
from jetprov.facts import package_digests
from jetprov.facts.drift_state import Reading
from jetprov.findings import Finding
from jetprov.history.boards import Notes
from jetprov.history.states import State, packed
from jetprov.jetson.apt_log import PackageChange, parse_history, responsible
from jetprov.modules.contract import Change
from jetprov.parsing.durations import parse_duration
from jetprov.report.grouping import groups_of
from jetprov.report.model import Difference, HostReport, Report, TaskReport
from jetprov.report.terminal.drift import drift_lines
from jetprov.report.terminal.groups import likeness_lines, rows_of

QUICK = settings(max_examples=60, derandomize=True, deadline=None)
LOG = """
Start-Date: 2026-03-01  06:12:01
Commandline: apt-get -o Acquire::http::Proxy=http://me:secret@proxy upgrade
Requested-By: nvidia (1000)
Install: new:arm64 (1:2.0~rc1, automatic)
Upgrade: core:arm64 (1.0-1, 1.1-1), libstdc++6:arm64 (9, 10)
End-Date: 2026-03-01  06:12:09

Start-Date: 2026-03-02  07:00:00
Remove: new:arm64 (1:2.0~rc1)
Downgrade: core:arm64 (1.1-1, 0.9)
Error: Sub-process /usr/bin/dpkg returned an error code (1)
"""
VALUES = st.dictionaries(
    st.sampled_from(["l4t", "fan", "package:a", "hold:a", "file:/a", "pip:a"]), st.text()
)


def state(values, unknown=()):
    names = ("board", "packages", "files", "live")
    parts = {name: packed({k: v for k, v in values.items() if part_of(k) == name}) for name in names}
    return State(parts, dict.fromkeys(unknown, ""))


def exit_code(host):
    return Report(command="drift", run_id="", hosts={"a": host}).exit_code


@pytest.mark.parametrize("text", [LOG, LOG.replace("\n", "\r\n"), LOG.replace("\n\n", "\n\0\0\0\n")])
def test_apts_history_names_the_command_behind_a_version(text):
    first, second = history = parse_history(text)
    assert str(first) == (
        "apt-get -o Acquire::http::Proxy=http://...@proxy upgrade "
        "(by nvidia, 2026-03-01 06:12:01 on the board's clock)"
    )
    assert list(first.changes) == [
        PackageChange("install", "new", None, "1:2.0~rc1"),
        PackageChange("upgrade", "core", "1.0-1", "1.1-1"),
        PackageChange("upgrade", "libstdc++6", "9", "10"),
    ]
    assert (first.finished, second.finished, "error code" in second.error) == (True, False, True)
    assert responsible(history, "libstdc++6", "10") is first
    assert responsible(history, "new", None) is second
    # dpkg alone must have brought that one back.
    assert responsible(history, "core", "1.1-1") is None


@QUICK
@given(st.integers(0, len(LOG)), st.text())
def test_a_cut_or_garbled_log_is_read_or_refused(cut, noise):
    try:
        assert len(parse_history(LOG[:cut] + noise)) == LOG[:cut].count("Start-Date:")
    except UnreadableOutput:
        assert not (LOG[:cut] + noise).strip().startswith("Start-Date:")


@QUICK
@given(VALUES, VALUES)
def test_the_shifts_between_two_states_lead_from_one_to_the_other(old, new):
    assert shifted(state(old), shifts(state(old), state(new))) == state(new)


def test_what_was_not_read_is_neither_drift_nor_forgotten():
    good = state({"clocks": "locked", "file:/etc/sudoers.d/a": "1", "file:/b": "1"})
    without_root = state({"file:/b": "2"}, ["clocks", "file:/etc/sudoers.d"])
    assert shifts(good, without_root) == [Shift("file:/b", "1", "2")]
    assert filled(without_root, good) == state(
        {"clocks": "locked", "file:/etc/sudoers.d/a": "1", "file:/b": "2"}
    )


def test_one_event_is_one_difference_and_likely_causes_come_first():
    moves = [
        Shift("file:/etc/fstab", "a", "b"),
        Shift("hold:a", "held", None),
        Shift("hold:b", "held", None),
        Shift("l4t", "32.7.2", "32.7.4"),
        Shift("package:curl", "1", "2"),
        Shift("package:nvidia-l4t-camera", "32.7.2-1", "32.7.3-1"),
        Shift("package:nvidia-l4t-kernel", "4.9.253-tegra-32.7.2-1", "4.9.337-tegra-32.7.4-1"),
        Shift("running:app.service", "running", None),
    ]
    differences = told(moves, "last_good", {"package:nvidia-l4t-kernel": "apt upgrade"})
    assert [one.key for one in differences] == [
        *("l4t", "package:nvidia-l4t-camera", "package:curl", "holds", "file:/etc/fstab")
    ]
    assert (differences[0].caused_by, differences[3].expected) == ("apt upgrade", "a, b")
    left = unignored(moves, ["package:*", "holds", "file:/etc/*"])
    assert [move.key for move in left] == ["l4t", "running:app.service"]


def test_a_stale_cache_is_drift_that_no_apply_mends_and_none_stops_at():
    stale = Finding("cache-stale", "warning", "it is another driver's", "Capture it again.")
    host = HostReport(tasks=[TaskReport(name="cache", module="jetson_compute_cache")])
    review([(None, ItemResult("ok", Change(findings=[stale])))], host.tasks[0], host, no_log=False)
    (found,) = of_tasks(host, None)
    assert (found.status, found.fixable, found.remedy) == ("drifted", False, "Capture it again.")
    assert not host.tasks[0].stops_apply


def test_which_side_has_moved():
    task = TaskReport(name="a", module="copy", status="drifted", declared={"now"})
    key, host = stored_key("task:a"), HostReport(tasks=[task])
    memories = (None, {}, {key: ""}, {key: declaration_of(task)}, {key: "other"})
    memories += ({"task:renamed": declaration_of(task)},)
    moved = [of_tasks(host, met)[0].moved for met in memories]
    assert moved == [None, "declaration", None, "board", "declaration", "board"]


def test_no_task_hides_behind_anothers_name():
    names = ("a", "a", "a (2)", "a")
    host = HostReport(tasks=[TaskReport(name=name, module="copy", status="drifted") for name in names])
    assert [one.key for one in of_tasks(host, None)] == [
        "task:a",
        "task:a (2)",
        "task:a (2) (2)",
        "task:a (3)",
    ]


def test_only_a_pattern_for_tasks_passes_over_one():
    for patterns, counts in ((["*"], True), (["task:Stamp*"], False)):
        one = Difference(key="task:Stamp the time", against="declaration", fixable=True)
        pass_over([one], patterns)
        assert (one.counts, one.fixable) == (counts, counts)


def test_a_night_on_which_it_cannot_be_read_does_not_make_drift_new_again():
    known, seen = {}, []
    for night, status in enumerate(["drifted", "unreadable", "unreadable", "not_checkable", "drifted"]):
        one = Difference(key="clocks", against="last_good", status=status)
        known = recognise([one], known, ["clocks"], f"night {night}")
        seen.append(one.new)
    assert (seen, one.first_seen) == ([True, True, False, False, False], "night 0")


def test_a_board_sends_only_the_buckets_that_have_changed():
    def send(versions, known):
        rows = "".join(f"ii  {name} {version}\n" for name, version in versions.items())
        command = ["sh", "-c", f"text=$(cat); {package_digests.SEND}", "sh", "", "", known]
        sums, *sent = subprocess.check_output(command, input=rows, text=True).splitlines()
        return sums, {f"package:{name}": version for _, name, version in map(str.split, sent)}

    old = {f"lib{number * 7919:x}++": "1:2.0-1" for number in range(2400)}
    new = {**dict(list(old.items())[1:]), "lib1eef++": "1:2.1-0", "added": "1"}
    known, whole = send(old, "")
    sums, some = send(new, known)
    assert (len(whole), package_digests.are_sums(sums)) == (2400, True)
    assert len(some) < 200
    reading = Reading({"packages": some}, unchanged_buckets=package_digests.unchanged(known, sums))
    assert state_of(reading, state(whole)).values("packages") == send(new, "")[1]


def test_the_mail_shows_the_news_and_one_job_on_many_boards_once():
    def board(number):
        old = [Difference(key=f"package:a{n}", against="last_good", found="1", new=False) for n in range(9)]
        cause = f"unattended-upgrade (2026-03-01 06:{number:02}:00 on the board's clock)"
        new = Difference(key="package:z", against="last_good", found="2", caused_by=cause)
        return HostReport(status="drifted", differences=[*old, new], news=True)

    hosts = {"away": HostReport(status="unreachable", tolerated=True), "a": board(1), "b": board(2)}
    report = Report(command="drift", run_id="", hosts=hosts)
    lines = [" ".join(line.plain.split()) for line in drift_lines(report, False, quiet=True)]
    assert (lines[0], "away offline" in lines) == ("a, b drifted", False)
    assert lines[8:10] == ["new package:z: none -> 2", "Caused by: unattended-upgrade"]


def test_a_refused_key_gets_no_grace_and_a_board_cut_short_keeps_its_drift():
    at, policy = "2026-01-01T00:00:00+00:00", Policy(fail_on="new", grace=timedelta(days=3))
    swapped = HostReport(status="unreachable")
    judge(swapped, Notes(last_seen=at, reported="unreachable"), policy, at, refused=True)
    cut_short = HostReport(differences=[Difference(key="l4t", against="last_good")])
    judge(cut_short, Notes(), policy, at)
    assert [(exit_code(host), host.news) for host in (swapped, cut_short)] == [(4, True), (3, True)]


@pytest.mark.parametrize(
    ("fail_on", "difference", "code", "news"),
    [
        ("any", {"new": False}, 3, False),
        ("new", {"new": False}, 0, False),
        ("new", {}, 3, True),
        ("new", {"status": "unreadable"}, 3, True),
        ("never", {}, 0, True),
        ("any", {"status": "not_checkable"}, 0, False),
        ("any", {"outcome": "accepted"}, 0, False),
    ],
)
def test_what_fails_a_night(fail_on, difference, code, news):
    host = HostReport(status="ok", differences=[Difference(key="l4t", against="last_good", **difference)])
    judge(host, Notes(), Policy(fail_on=fail_on), "2026-01-01T00:00:00+00:00")
    assert (exit_code(host), host.news) == (code, news)


@pytest.mark.parametrize(
    ("fail_on", "last_seen", "nights"),
    [
        ("new", "2026-01-01T00:00:00+00:00", [(0, False), (4, True), (0, False)]),
        ("any", "2026-01-01T00:00:00+00:00", [(0, False), (4, True), (4, False)]),
        ("new", None, [(0, False), (0, False), (4, True)]),
    ],
)
def test_an_offline_board_is_news_once_when_its_grace_ends(fail_on, last_seen, nights):
    notes, results = Notes(last_seen=last_seen), []
    for night in (2, 3, 4):
        host = HostReport(status="unreachable")
        policy = Policy(fail_on=fail_on, grace=timedelta(hours=36))
        notes = notes.model_copy(update=judge(host, notes, policy, f"2026-01-0{night}T00:00:00+00:00"))
        results.append((exit_code(host), host.news))
    assert results == nights


def test_a_length_of_time_needs_its_unit():
    assert [parse_duration(text) for text in ("36h", " 1.5D", "0", "3", "-1d", "9" * 99 + "w")] == [
        *(timedelta(hours=36), timedelta(hours=36), timedelta(), None, None, None)
    ]


def test_facts_groups_boards_and_names_the_outliers():
    def board(**facts):
        return HostReport(status="ok", facts={"jetson": {"l4t": "35.4.1", "clocks_locked": True, **facts}})

    hosts = {"odd-1": board(l4t="35.5.0"), "odd-2": board(l4t="35.5.0"), "odd\n3": board(clocks_locked=False)}
    hosts |= {f"cam-{number}": board() for number in range(187)}
    hosts |= {f"off-{number}": HostReport(status="unreachable") for number in range(10)}
    report = Report(command="facts", run_id="", hosts=hosts, groups=groups_of(hosts))
    assert [line.plain for line in likeness_lines(report)][1:] == [
        "187 alike, 3 differ, 10 offline",
        "    odd-1, odd-2: l4t 35.5.0, not 35.4.1",
        "    odd\\n3: clocks unlocked, not locked",
    ]
    assert list(rows_of(report)) == ["cam-0 and 186 more", "odd-1", "odd-2", "odd\n3", "off-0 and 9 more"]
