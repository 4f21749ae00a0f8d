"""`cache capture`: one bundle for each kind of board."""

from dataclasses import dataclass, field
from pathlib import Path

from jetprov.cuda import bundles
from jetprov.cuda.compute_cache import INDEX
from jetprov.engine.fleet.read_only import Visit
from jetprov.facts.workloads import Workload
from jetprov.findings import Finding
from jetprov.modules.build_context import Turns


@dataclass
class Capture:
    folder: Path
    name: str
    _turns: Turns = field(default_factory=Turns)
    # How many entries each kind of board compiled.
    _counts: dict[str, int] = field(default_factory=dict)

    def __call__(self, visit: Visit, workload: Workload) -> None:
        driver = workload.driver(visit.reader)
        path = self.folder / f"{self.name}-{driver.key}{bundles.SUFFIX}"
        with self._turns.take(driver.key):
            if driver.key not in self._counts:
                bundle = workload.capture(visit.reader)
                # An empty bundle is kept too: it tells a deploy that this kind of board needs nothing.
                bundle.save(path)
                self._counts[driver.key] = len(bundle.files.keys() - {INDEX})
        count = self._counts[driver.key]
        visit.report.driver = driver.model_dump()
        visit.report.bundle = {"path": str(path), "entries": count}
        if not count:
            visit.report.note(Finding("nothing-compiled", "info", f"nothing was compiled for {driver}"))
