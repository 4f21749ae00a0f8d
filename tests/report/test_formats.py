"""Each format, as its own readers see it."""

import io
import json
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from prometheus_client.parser import text_string_to_metric_families
from rich.console import Console

from jetprov.cli.outputs import rendered
from jetprov.errors import InputError, JetprovError
from jetprov.history.runs import save_run
from jetprov.report.checks import started
from jetprov.report.files import check_destination, render, write_whole
from jetprov.report.format_values import visible
from jetprov.report.load import load_report
from jetprov.report.schema import report_schema
from jetprov.report.terminal.audit import print_audit
from jetprov.report.terminal.drift import drift_lines
from jetprov.report.terminal.recap import print_recap
from jetprov.report.terminal.summary import trouble_lines
from jetprov.report.webhook import message_of
from tests.report.fleets import fleet, saying

PUBLISHED = Path(__file__).parents[2] / "docs/report.schema.json"
MARKUP = (
    *(
        "</script>",
        "<!--",
        "<img src=x>",
        "]]>",
        "&amp;",
        '"',
        "\\",
        "\n",
        "\r",
        "|",
        "\\|",
        "`",
        "```",
        "~~~",
    ),
    *("[a](b)", "**", "# ", "[red]", "\x1b[2J", "\x00", "\x85", "\u2028", "\u202e", "\udcff", "\uffff"),
    *("<!channel>", "@here", "$data", "} 1"),
)
hostile = st.lists(st.sampled_from(MARKUP) | st.text(max_size=3), min_size=1, max_size=6).map(
    lambda pieces: f"a{''.join(pieces)}z"
)


def samples_of(report):
    families = text_string_to_metric_families(render(report, "prometheus"))
    return [sample for family in families for sample in family.samples]


def cases_of(report, host):
    root = ElementTree.fromstring(render(report, "junit").encode())
    return {case.get("name"): [child.tag for child in case] for case in root.find(f"*[@name='{host}']")}


def markdown_of(report):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(render(report, "markdown"))


def test_the_published_schema_is_current():
    assert json.loads(PUBLISHED.read_text()) == report_schema(), f"run: jetprov schema report > {PUBLISHED}"


def test_the_schema_takes_a_report_and_refuses_a_wrong_status():
    report = json.loads(render(fleet(5), "json"))
    jsonschema.validate(report, report_schema())
    report["hosts"]["cam-000"]["status"] = "fine"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, report_schema())


def test_junit_has_one_case_a_check_and_counts_that_agree():
    report = fleet(5)
    cases = cases_of(report, "cam-004")
    assert (cases["gate: speed"], cases["gate: dla"]) == (["failure"], ["system-out"])
    assert (cases["rule: throttling"], cases["rule: low-disk"]) == (["failure"], ["system-out"])
    assert cases_of(report, "cam-003") == {"board: status": ["error"]}
    assert cases_of(report, "cam-002")["drift: file:/etc/app.conf"] == ["failure"]
    root = ElementTree.fromstring(render(report, "junit"))
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("47", "7", "1")


def test_junit_fails_nothing_in_a_run_that_exits_0():
    report = fleet(5)
    for host in report.hosts.values():
        host.tolerated = host.status != "ok"
    root = ElementTree.fromstring(render(report, "junit"))
    assert (report.exit_code, root.get("failures"), root.get("errors")) == (0, "0", "0")


def test_prometheus_has_the_figures():
    values = {
        (one.name, *(one.labels.get(key) for key in ("host", "gate", "state", "status"))): one.value
        for one in samples_of(fleet(20))
    }
    assert values["jetprov_boards", None, None, None, "drifted"] == 3
    assert values["jetprov_gate_measured", "cam-004", "speed", None, None] == 14.2
    assert values["jetprov_gate_passed", "cam-004", "speed", None, None] == 0
    assert values["jetprov_board_differences", "cam-001", None, "new", None] == 1
    assert values["jetprov_board_differences", "cam-002", None, "new", None] == 0
    assert values["jetprov_run_timestamp_seconds", None, None, None, None] == 1798168500
    assert ("jetprov_board_differences", "cam-003", None, "new", None) not in values


@pytest.mark.needs("promtool")
@pytest.mark.parametrize("report", [fleet(20), fleet(0), saying("".join(MARKUP))])
def test_promtool_takes_the_metrics(report):
    subprocess.run(["promtool", "check", "metrics"], input=render(report, "prometheus").encode(), check=True)


def test_markdown_says_each_trouble_once_and_stays_short():
    text = render(fleet(500), "markdown")
    assert text.startswith("# `jetprov drift`: 500 boards: 400 ok, 75 drifted, 25 unreachable\n")
    assert text.count("the GPU is throttled") == text.count("+batch = 1") == 1
    assert len(text) < 10_000


class _Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, attributes))

    def handle_data(self, data):
        self.texts.append(data)


def _shape(tokens):
    return [(token.type, [child.type for child in token.children or ()]) for token in tokens]


@settings(max_examples=60)
@given(hostile)
def test_hostile_text_stays_text_in_every_format(text):
    report, tame, shown = saying(text), saying("tame"), visible(text)

    assert list(json.loads(render(report, "json").encode())["hosts"]) == [text]

    suites, tame_suites = (ElementTree.fromstring(render(one, "junit").encode()) for one in (report, tame))
    assert [one.tag for one in suites.iter()] == [one.tag for one in tame_suites.iter()]
    assert suites[0].get("name") == shown

    samples = samples_of(report)
    assert [one.name for one in samples] == [one.name for one in samples_of(tame)]
    assert {one.labels.get("host", shown) for one in samples} == {shown}

    tokens = markdown_of(report)
    assert _shape(tokens) == _shape(markdown_of(tame))
    assert any(shown in token.content for token in tokens if token.type == "fence")

    page = _Page(render(report, "html").encode().decode())
    assert page.tags == _Page(render(tame, "html")).tags
    (data,) = (json.loads(one) for one in page.texts if one.startswith('{"command"'))
    assert data["boards"][0]["name"] == data["boards"][0]["facts"]["model"] == shown

    chat = message_of(report)["text"]
    assert not set(chat) & set("<>\x1b")
    assert "@h" not in chat
    assert chat.count("\n") == message_of(tame)["text"].count("\n")


@settings(max_examples=40)
@given(hostile)
def test_hostile_text_stays_text_in_the_terminal(text):
    report = saying(text)
    views = (
        lambda console: console.print(*trouble_lines(report)),
        lambda console: console.print(*drift_lines(report, True)),
        lambda console: print_audit(console, report, verbose=True),
        lambda console: print_recap(console, report),
    )
    for view in views:
        console = Console(file=io.StringIO(), force_terminal=True, color_system=None, soft_wrap=True)
        view(console)
        printed = console.file.getvalue()
        assert printed == visible(printed)
        assert all(word in printed for word in visible(text).split())


def test_the_page_plots_the_history_up_to_its_own_run(tmp_path):
    nights = [fleet(1, f"202612{day}-031500") for day in (23, 24, 25)]
    for measured, night in enumerate(nights):
        night.hosts["cam-000"].gates[0].measured = measured
        save_run(tmp_path, night, at=started(night).isoformat())
    (data,) = (
        one
        for one in _Page(rendered(nights[1], "html", [tmp_path], [])).texts
        if one.startswith('{"command"')
    )
    ((_, points),) = json.loads(data)["plots"][0]["lines"]
    assert [point[1] for point in points] == [0, 1]


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("a.txt", "which format"),
        ("a", "which format"),
        ("no/a.md", "No such file"),
        ("dir.md", "not a plain"),
        ("hosts.json", "is an input"),
    ],
)
def test_a_place_that_cannot_take_a_report_is_refused(tmp_path, name, problem):
    (tmp_path / "dir.md").mkdir()
    with pytest.raises(InputError, match=problem):
        check_destination(tmp_path / name, [tmp_path / "hosts.json"])


def test_a_report_replaces_the_file_behind_a_link_whole_and_keeps_its_mode(tmp_path):
    real, link = tmp_path / "real.prom", tmp_path / "LINK.PROM"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    check_destination(link)
    with real.open() as reader:
        write_whole(link, "new")
        assert reader.read() == "old"
    assert (real.read_text(), real.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o640, True)
    (tmp_path / "folder.md").mkdir()
    with pytest.raises(JetprovError, match="cannot write"):
        write_whole(tmp_path / "folder.md", "new")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["LINK.PROM", "folder.md", "real.prom"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_report_keeps_keys_that_this_release_does_not_know(tmp_path, encoding):
    saved = json.loads(fleet(5).to_json()) | {"later": 1}
    saved["hosts"]["cam-000"]["cold_seconds"] = 2.5
    (tmp_path / "a.json").write_text(json.dumps(saved), encoding=encoding)
    assert json.loads(render(load_report(tmp_path / "a.json"), "json")) == saved


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "not a JSON report"),
        ("[" * 100_000, "not a JSON report"),
        ('{"format": 1, "command": "explain"}', "not a report on boards: run_id"),
        ('{"format": 2}', "newer jetprov"),
        ('{"command": "facts", "run_id": "x", "hosts": {}}', "not a JSON report"),
        ('{"command": "x", "run_id": "20260101-000000", "hosts": {"a": {"last_seen": "x"}}}', "last_seen"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_no_report_is_refused(tmp_path, text, problem):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=problem):
        load_report(tmp_path / "a.json")
