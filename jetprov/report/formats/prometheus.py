"""Prometheus's text format, for node_exporter's textfile collector or a Pushgateway."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import get_args

from jetprov.report.checks import started
from jetprov.report.format_values import visible
from jetprov.report.model import HostReport, HostStatus, Report

METRICS = {
    "run_timestamp_seconds": "When the run began.",
    "run_exit_code": "The run's exit code.",
    "run_missing_shards": "Shards that a merged report went without.",
    "boards": "Boards, by status.",
    "board_status": "1, for the status that the board has.",
    "board_info": "1, with what the board is as labels.",
    "board_reachable": "Whether the board answered.",
    "board_last_seen_timestamp_seconds": "When an offline board last answered.",
    "board_news": "Whether something happened that no earlier run has reported.",
    "board_differences": "What drift found: new, known, unreadable or not_checkable.",
    "board_findings": "Findings that are not waived, by rule and severity.",
    "gate_passed": "1 if the gate passed; 0 if it failed or was not measured.",
    "gate_measured": "The gate's figure, in the gate's own unit.",
    "gate_limit": "The limit on that figure.",
}
_INFO = ("module", "l4t", "jetpack", "kernel", "cuda", "tensorrt", "power_mode")

Sample = tuple[str, Mapping[str, object], float | None]


def render(report: Report) -> str:
    # The collector refuses a series that two files have, so these tell one run's file from another's.
    common = {"command": report.command}
    common |= {"shard": f"{report.shard.number}/{report.shard.of}"} if report.shard else {}
    series: dict[str, dict[str, float]] = {name: {} for name in METRICS}
    for name, labels, value in _samples(report):
        if value is not None:
            pairs = (f'{key}="{_escaped(text)}"' for key, text in {**common, **labels}.items())
            series[name][",".join(pairs)] = value
    lines = []
    for name, values in series.items():
        if values:
            lines += [f"# HELP jetprov_{name} {METRICS[name]}", f"# TYPE jetprov_{name} gauge"]
            lines += [f"jetprov_{name}{{{labels}}} {value:.15g}" for labels, value in values.items()]
    return "\n".join(lines) + "\n"


def _samples(report: Report) -> Iterator[Sample]:
    yield "run_timestamp_seconds", {}, started(report).timestamp()
    yield "run_exit_code", {}, int(report.exit_code)
    yield "run_missing_shards", {}, len(report.missing_shards)
    statuses = Counter(host.status for host in report.hosts.values())
    for status in get_args(HostStatus):
        yield "boards", {"status": status}, statuses[status]
    for name, host in report.hosts.items():
        for metric, labels, value in _board(host, report.command):
            yield metric, {"host": name, **labels}, value


def _board(host: HostReport, command: str) -> Iterator[Sample]:
    yield "board_status", {"status": host.status}, 1
    if host.status != "not_attempted":
        yield "board_reachable", {}, host.status != "unreachable"
    if host.last_seen:
        yield "board_last_seen_timestamp_seconds", {}, datetime.fromisoformat(host.last_seen).timestamp()
    yield "board_news", {}, host.news
    if jetson := host.facts.get("jetson"):
        yield "board_info", {key: jetson.get(key) or "" for key in _INFO}, 1
    states = Counter[str](
        ("new" if one.new else "known") if one.status == "drifted" else one.status
        for one in host.differences
        if not one.outcome
    )
    if states or (command == "drift" and host.status != "unreachable"):
        for state in ("new", "known", "unreadable", "not_checkable"):
            yield "board_differences", {"state": state}, states[state]
    for (rule, severity), count in Counter(
        (f.rule, f.severity) for f in host.findings if not f.waived
    ).items():
        yield "board_findings", {"rule": rule, "severity": severity}, count
    for gate in host.gates:
        labels = {"gate": gate.name, "type": gate.type}
        yield "gate_passed", labels, gate.status == "passed"
        yield "gate_measured", labels, gate.measured
        yield "gate_limit", labels, gate.limit


def _escaped(value: object) -> str:
    return visible(value).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
