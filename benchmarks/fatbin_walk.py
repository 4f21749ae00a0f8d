"""Compares jetprov's reading of CUDA libraries with cuobjdump's: the counts, the time and the memory.

Usage: python benchmarks/fatbin_walk.py LIBRARY...   (cuobjdump 12.x on PATH; 13 refuses old libraries)
"""

import re
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from jetprov.cuda.fatbin import CUBIN, PTX
from jetprov.cuda.scanning import scan
from jetprov.cuda.targets import Target
from jetprov.cuda.verdicts import Judgement, judge

RUNS = 5
KINDS = {CUBIN: "cubin", PTX: "ptx"}


def ours(path: Path) -> Judgement:
    return judge(scan([path])[str(path)], Target(87))


def cuobjdump(path: Path, *flags: str) -> str:
    command = ["cuobjdump", *flags, "-lelf", "-lptx", str(path)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def compare(path: Path) -> bool:
    # Without -all it leaves out relocatable code.
    listed = Counter(re.findall(r"\.sm_(\d+)[af]?\.(cubin|ptx)$", cuobjdump(path, "-all"), re.MULTILINE))
    tracemalloc.start()
    judged = ours(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    entries = [entry for code in judged.code for container in code.containers for entry in container.entries]
    agree = listed == Counter(
        (str(entry.arch), KINDS[entry.kind]) for entry in entries if entry.kind in KINDS
    )
    pairs = [(seconds(partial(ours, path)), seconds(partial(cuobjdump, path))) for _ in range(RUNS)]
    own, peer = map(statistics.median, zip(*pairs, strict=True))
    cells = (
        *(path.name, f"{path.stat().st_size / 1e6:.0f}", listed.total(), "same" if agree else "DIFFERENT"),
        *(f"{own:.3f}", f"{peer:.3f}", f"{peer / own:.0f}", f"{peak / 1e6:.1f}", judged.verdict),
    )
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return agree


if __name__ == "__main__":
    print("| Library | MB | Images | Counts | jetprov, s | cuobjdump, s | Ratio | Heap, MB | On sm_87 |")
    print("|---" * 9 + "|")
    agreements = [compare(Path(name)) for name in sys.argv[1:]]
    sys.exit(0 if agreements and all(agreements) else 1)
