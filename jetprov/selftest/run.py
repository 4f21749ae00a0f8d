"""`selftest` on a fleet: examines each board, and saves its answers under a name that is not its own."""

import json
import re
from pathlib import Path

from pydantic import Field

from jetprov.engine.fleet.read_only import Visit, visit_all
from jetprov.engine.project.loader import Project
from jetprov.errors import InputError, JetprovError, Origin
from jetprov.findings import Finding
from jetprov.remote.reader import Reader
from jetprov.report.cuda_model import LocalReport
from jetprov.report.model import HostReport, Report
from jetprov.selftest.anonymize import Scrubber
from jetprov.selftest.bundle import Bundle, Recorder, load_bundle
from jetprov.selftest.examination import Check, examine


class SelftestHost(HostReport):
    assumptions: list[Check] = Field([])
    # Not `bundle`, which in the report's schema is that of `cache capture`.
    saved_as: str | None = None


class SelftestReport(Report):
    hosts: dict[str, SelftestHost]  # type: ignore[assignment]


class ReplayReport(LocalReport):
    command: str = "selftest"
    assumptions: list[Check]


def selftest(project: Project, folder: Path) -> SelftestReport:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make {folder}: {error.strerror}", Origin("--output")) from None
    numbers = {host: number for number, host in enumerate(project.inventory.hosts, 1)}
    results: dict[str, dict[str, object]] = {}

    def work(visit: Visit) -> None:
        recorder, is_root = Recorder(visit.connection.exchange), visit.connection.greeting.is_root
        checks = examine(Reader(recorder, None), is_root, visit.reader)
        scrub = Scrubber.for_board(visit.reader, (visit.target.name, visit.target.host), visit.login)
        bundle = recorder.bundle(scrub, is_root, checks)
        kind = f"{visit.jetson.module}-{visit.jetson.l4t}" if visit.jetson else ""
        path = folder / f"{re.sub(r'[^a-z0-9.]+', '-', kind.lower())}-{numbers[visit.target.name]}.json"
        _save(bundle, path)
        results[visit.target.name] = {"assumptions": checks, "saved_as": str(path)}
        visit.report.findings += [finding for check in checks for finding in check.findings()]
        visit.report.findings += _spoilt_by_scrubbing(checks, bundle)

    visited = visit_all(project, "selftest", work, as_root=False)
    hosts = {
        name: SelftestHost.model_validate(
            {key: getattr(host, key) for key in HostReport.model_fields} | results.get(name, {})
        )
        for name, host in visited.hosts.items()
    }
    return SelftestReport.model_validate({**dict(visited), "hosts": hosts})


def replay(path: Path) -> ReplayReport:
    bundle = load_bundle(path)
    try:
        checks = bundle.replay()
    except JetprovError:
        raise InputError("this bundle does not tell what board it is from", Origin(str(path))) from None
    return ReplayReport(assumptions=checks, findings=[one for check in checks for one in check.findings()])


def _save(bundle: Bundle, path: Path) -> None:
    try:
        path.write_text(json.dumps(bundle.model_dump(), indent=1) + "\n")
    except OSError as error:
        raise JetprovError(f"cannot write {path}: {error.strerror}", "Give another --output.") from None


def _spoilt_by_scrubbing(live: list[Check], bundle: Bundle) -> list[Finding]:
    """A board that is called `emc` loses that word everywhere."""
    pairs = zip(live, bundle.checks, strict=True)
    spoilt = ", ".join(check.assumption for check, again in pairs if check.status != again.status)
    message = f"once scrubbed of names, the bundle gives another result for: {spoilt}"
    return [Finding("bundle-differs", "info", message, "Say so when you share it.")] if spoilt else []
