"""Waivers, --fail-on, news and the terminal, without a board."""

import re
from datetime import date
from pathlib import Path

import pytest

from jetprov.audit.policy import policy_of
from jetprov.audit.run import Audit
from jetprov.audit.status import Standard, is_news
from jetprov.engine.project.loader import load_project
from jetprov.engine.project.options import Options
from jetprov.engine.project.variables import Variables
from jetprov.errors import InputError
from jetprov.findings import Finding
from jetprov.history.audits import last_audits
from jetprov.history.runs import save_run
from jetprov.report.model import HostReport, Report
from jetprov.report.terminal.audit import audit_lines
from jetprov.rules.util.evaluate import Verdict, all_rules
from jetprov.rules.util.waivers import REMARKS, Waiver
from jetprov.validate import validate_project

TODAY = date(2027, 3, 31)
ROOT = Finding("low-disk", "warning", "/ is nearly full", "Free some.", "/", "9 MiB")
DATA = Finding("low-disk", "error", "/data is full", "Free some.", "/data", "0 MiB")


def settled(findings, *waivers, fail_on="warning", noted=(), status="ok"):
    host = HostReport(status=status, findings=list(noted))
    given = [
        Waiver(**{"rule": "low-disk", "reason": "new disks", "expires": TODAY, **one}) for one in waivers
    ]
    Standard(fail_on, TODAY).settle(host, Verdict(list(findings), {"low-disk": "fired"}), given)
    return host


def test_a_waiver_holds_through_its_last_day():
    host = settled([ROOT], {})
    assert (host.status, host.findings[0].waived) == ("ok", "new disks (until 2027-03-31)")
    assert host.rules == {"low-disk": "fired", "waiver-expired": "passed"}


def test_an_expired_waiver_stops_waiving_and_says_so():
    host = settled([ROOT], {"expires": "2027-03-30"})
    assert [(one.rule, one.waived) for one in host.findings] == [("low-disk", ""), ("waiver-expired", "")]
    assert "expired on 2027-03-30" in host.findings[1].message
    assert host.status == "drifted"


def test_an_expired_waiver_is_silent_once_renewed_or_needless():
    assert settled([ROOT], {"expires": "2020-01-01"}, {}).status == "ok"
    assert settled([], {"expires": "2020-01-01"}).findings == []


@pytest.mark.parametrize(("subject", "left"), [("/", ["/data"]), ("/d*", ["/"]), ("/x", ["/data", "/"])])
def test_a_subject_narrows_it(subject, left):
    host = settled([ROOT, DATA], {"subject": subject})
    assert [one.subject for one in host.findings if not one.waived] == left


@pytest.mark.parametrize(
    ("fail_on", "failing"),
    [
        ("never", []),
        ("error", ["error"]),
        ("warning", ["error", "warning"]),
        ("info", ["error", "warning", "info"]),
    ],
)
def test_fail_on_sets_the_severity(fail_on, failing):
    for severity in ("error", "warning", "info"):
        host = settled([Finding("x", severity, "m")], fail_on=fail_on, status="drifted")
        assert host.status == ("drifted" if severity in failing else "ok")


def test_no_waiver_passes_a_board_that_failed():
    assert settled([ROOT], {}, fail_on="never", status="failed").status == "failed"


def test_the_run_s_own_findings_stay_unless_a_rule_restates_them():
    other = Finding("engine-gpu-fallback", "warning", "a layer is on the GPU")
    host = settled([ROOT], noted=[Finding("low-disk", "warning", ROOT.message), other])
    assert host.findings == [other, ROOT]
    assert settled([], {"rule": other.rule}, noted=[other]).status == "ok"


def test_news_is_what_the_board_s_own_last_audit_did_not_have(tmp_path):
    runs = [
        ("audit", {"a": settled([])}),
        ("audit", {"a": settled([ROOT])}),
        ("audit", {"b": settled([DATA])}),
    ]
    for number, (command, hosts) in enumerate([*runs, ("apply", {"a": HostReport(status="ok")})]):
        save_run(tmp_path, Report(command=command, run_id=str(number), hosts=hosts))
    last, offline = last_audits(tmp_path)["a"], HostReport(status="unreachable")
    assert [is_news(settled(now), last) for now in ([], [ROOT], [ROOT, DATA])] == [False, False, True]
    assert [is_news(settled([ROOT]), None), is_news(settled([ROOT]), settled([ROOT], {}))] == [True, True]
    assert [is_news(offline, last), is_news(offline, offline)] == [True, False]

    save_run(tmp_path, Report(command="audit", run_id="later", hosts={"a": offline}))
    last = last_audits(tmp_path)["a"]
    assert [is_news(now, last) for now in (offline, settled([ROOT]), settled([DATA]))] == [False, False, True]


def test_letter_case_counts_only_in_a_path():
    fault = Finding("known-fault", "warning", "it is slow (field case B)", subject="case-b")
    assert settled([fault], {"rule": "Known_Fault", "subject": "Case-B "}).status == "ok"
    assert settled([DATA], {"subject": "/Data"}).status == "drifted"
    assert "[subject: case-b]" in text_of({"cam": settled([fault])})


def test_whatever_a_module_remarks_on_can_be_waived():
    sources = (Path(__file__).parents[2] / "jetprov/modules").rglob("*.py")
    remarks = {name for file in sources for name in re.findall(r'Finding\(\s*"(.*?)"', file.read_text())}
    assert remarks - {*all_rules(), *REMARKS} == set(), "add them to REMARKS"


def test_a_waiver_is_the_same_however_its_file_was_saved(tmp_path):
    text = "all:\n  hosts:\n    cam:\n      jetson_waivers:\n        rule: Low-Disk\n        reason: x\n"
    for day in ("2027-03-31", "'2027-03-31'"):
        saved = f"{text}        expires: {day}\n".replace("\n", "\r\n")
        (tmp_path / "hosts.yml").write_bytes(saved.encode("utf-8-sig"))
        project = load_project(tmp_path / "hosts.yml", None, Options(command="audit"))
        policy = policy_of(Variables(project, "cam"), project.plays_by_host["cam"])
        assert policy.waivers == [Waiver(rule="low-disk", reason="x", expires=TODAY)]


@pytest.mark.parametrize(
    ("variable", "words"),
    [
        ("jetson_waivers: [{rule: low-disks, reason: x, expires: 2027-01-01}]", "Did you mean 'low-disk'?"),
        ("jetson_waivers: [{rule: low-disk, expires: 2027-01-01}]", "reason"),
        ("jetson_waivers: [{rule: low-disk, reason: ' ', expires: 2027-01-01}]", "must not be empty"),
        ("jetson_waivers: [{rule: low-disk, reason: x}]", "expires"),
        ("jetson_waivers: [{rule: low-disk, reason: x, expires: 20270101}]", "2027-03-31"),
        ("jetson_waivers: [{rule: low-disk, reason: x, expires: '2027-02-30'}]", "out of range"),
        ("jetson_extra_waivers: [{rule: low-disk, reason: x, expires: 2027-01-01, subjct: /}]", "'subject'"),
        ("jetson_waivers: [low-disk]", "mapping"),
        ("jetson_audit_paths: [models]", "begins with /"),
    ],
)
def test_a_mistake_is_shown_at_its_line_before_any_board_is_reached(tmp_path, variable, words):
    (tmp_path / "hosts.yml").write_text(f"all:\n  hosts:\n    cam:\n      {variable}\n")
    with pytest.raises(InputError) as raised:
        Audit(load_project(tmp_path / "hosts.yml", None, Options(command="audit")))
    assert words in str(raised.value)
    assert raised.value.origin.line == 4
    problems = validate_project(tmp_path / "hosts.yml", None, Options(command="plan")).problems
    assert raised.value.message in [problem.message for problem in problems]


def text_of(hosts, verbose=False):
    report = Report(command="audit", run_id="1", hosts=hosts)
    return "\n".join(line.plain for line in audit_lines(report, verbose))


def test_boards_share_an_entry_and_the_worst_comes_first():
    hosts = {f"cam-{number}": settled([ROOT]) for number in range(200)}
    hosts |= {"gate": settled([ROOT, DATA]), "far": HostReport(status="unreachable", message="timed out")}
    text = text_of(hosts)
    assert text.index("timed out") < text.index("error  low-disk  gate") < text.index("warning  low-disk")
    assert (text.count(ROOT.message), text.count("9 MiB"), len(text.splitlines()) < 25) == (1, 1, True)
    assert "cam-7 and 193 more" in text
    assert "0 of 202 boards passed" in text
    assert "cam-199" in text_of(hosts, verbose=True)


def test_hostile_text_stays_text():
    hostile = "\x1b[2J[red]x[/red]\u202e"
    text = text_of({hostile: settled([Finding(hostile, "error", hostile, hostile, hostile, hostile)])})
    assert "\x1b" not in text
    assert "\u202e" not in text
    assert text.count("[red]x[/red]") == 6
