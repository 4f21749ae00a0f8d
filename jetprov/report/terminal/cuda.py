"""The reports about GPU code, for a person."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rich.filesize import decimal
from rich.text import Text

from jetprov.findings import Finding
from jetprov.report.cuda_model import CacheReport, CudaHostReport, CudaReport, InspectReport
from jetprov.report.terminal.text import indented, plain, status_word

_STYLES = {"native": "green", "cannot_run": "bold red", "no_device_code": "dim"}
_KERNELS_SHOWN = 3


def lines_of(report: InspectReport | CacheReport | CudaReport) -> Iterator[Text]:
    if isinstance(report, CudaReport):
        for name, host in report.hosts.items():
            yield from _host(name, host)
        return
    if isinstance(report, CacheReport):
        yield from _entries(report.entries) if report.entries else [Text("no entries")]
    yield from _files(report.files)
    yield from _findings(report.findings)


def _host(name: str, host: CudaHostReport) -> Iterator[Text]:
    yield Text.assemble(plain(name, "bold"), "  ", status_word(host.status.replace("drifted", "warning")))
    yield from indented(host.message)
    yield from indented(host.remedy, "italic")
    if host.seconds_lost is not None:
        times = f"{host.cold_seconds:.2f} s cold, {host.warm_seconds:.2f} s warm"
        yield Text(f"start-up loses {host.seconds_lost:.2f} s to compiling: {times}")
    elif host.cold_seconds is not None and host.status == "ok":
        yield Text(f"nothing compiles at start-up, which took {host.cold_seconds:.2f} s")
    if host.bundle:
        yield plain(f"bundle: {host.bundle['path']} (entries: {host.bundle['entries']})")
    yield from _entries(host.entries)
    yield from _files(host.files)
    yield from _findings(host.findings)
    yield Text()


def _files(files: Mapping[str, Mapping[str, Any]]) -> Iterator[Text]:
    for path, file in files.items():
        yield Text.assemble((f"{file['verdict']:<15}", _STYLES.get(file["verdict"], "yellow")), plain(path))
        for key, prefix in (("cubins", "sm_"), ("ptx", "compute_"), ("containers", "")):
            if counts := ", ".join(f"{prefix}{label} ({count})" for label, count in file[key].items()):
                yield plain(f"    {key:<11}{counts}", "dim")


def _entries(entries: Iterable[Mapping[str, Any]]) -> Iterator[Text]:
    for entry in entries:
        origin = ", ".join(entry["libraries"]) or (
            "no known library" if entry["kind"] == "ptx" else "generated at run time"
        )
        yield Text.assemble(
            plain(entry["name"], "dim"), f"  {decimal(entry['size']):>9}  ", plain(origin, "bold")
        )
        if entry["stamp"]:
            yield plain(f"    for sm_{entry['sm']}, by a build of {entry['stamp']}", "dim")
        if kernels := entry["kernels"]:
            more = f" and {len(kernels) - _KERNELS_SHOWN} more" if len(kernels) > _KERNELS_SHOWN else ""
            yield plain(f"    kernels: {', '.join(kernels[:_KERNELS_SHOWN])}{more}", "dim")


def _findings(findings: Iterable[Finding]) -> Iterator[Text]:
    """Findings with the same remedy share it."""
    by_remedy: dict[str, list[Finding]] = {}
    for finding in findings:
        by_remedy.setdefault(finding.remedy, []).append(finding)
    for remedy, alike in by_remedy.items():
        yield Text()
        for finding in alike:
            yield Text.assemble(status_word(finding.severity), "  ", plain(finding.message))
        yield from indented(remedy, "italic")
