"""`warm: true`: one board of each kind compiles, and the controller keeps the bundle for the others."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jetprov.cuda import bundles
from jetprov.cuda.drivers import Driver
from jetprov.facts.onboard_calls import Call
from jetprov.facts.workloads import Workload
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import MissingPrerequisite
from jetprov.modules.jetson.compute_cache._sources import Cargo, read_bundle
from jetprov.remote.content import LocalFiles
from jetprov.remote.reader import Reader
from jetprov.remote.reads import SLOW_SECONDS

DEPLOYED_LIBRARIES = "/opt/jetprov/*/current"
# A vendor's library can take this long to compile on a small board.
WARMING_SECONDS = 4 * 3600.0


@dataclass(frozen=True)
class Warming:
    workload: Workload
    driver: Driver
    bundle: Path

    @classmethod
    def of(cls, board: Reader, workload: Workload, driver: Driver, cache_dir: Path) -> "Warming":
        """Boards are of one kind when they have the same GPU, driver build and GPU code."""
        call = Call("files.gpu_digests", [workload.libraries], "read the libraries", timeout=SLOW_SECONDS)
        digests: Sequence[str] | None = board.get(call)
        if digests is None:
            raise MissingPrerequisite(
                f"the board has no libraries at {', '.join(workload.libraries)}",
                "Deploy them first, or name them in 'libraries'.",
            )
        code = hashlib.sha256(" ".join(digests).encode()).hexdigest()[:12]
        return cls(workload, driver, cache_dir / "compute-cache" / f"{code}-{driver.key}{bundles.SUFFIX}")

    def cargo(self, board: Reader, files: LocalFiles) -> Cargo | None:
        """None where it has to be compiled first."""
        if self.bundle.is_file():
            return files.once(read_bundle, self.bundle)
        # Another controller may have warmed this board.
        with self.workload.trial(board, "deployed", jit=False, trace=False) as trial:
            return None if self.workload.failure(trial) else Cargo({})

    def compile(self, workshop: BuildContext) -> None:
        workshop.doing("waiting for a warm ComputeCache")
        with workshop.turns.take(self.bundle):
            if not self.bundle.is_file():
                workshop.doing("warming the ComputeCache")
                self.workload.capture(workshop.reader).save(self.bundle)
