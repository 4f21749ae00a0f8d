"""Runs the model of the promise on many drawn cases. It needs root."""

import argparse
import sys
import time
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, seed, settings

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.engine.guard.model import CASES, check
from tests.memory.lab import MemoryLab


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    outcomes, began = [], time.monotonic()

    @seed(options.seed)
    @settings(
        max_examples=options.cases,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(CASES)
    def one(case):
        try:
            check(case, MemoryLab)
        except AssertionError as error:
            print(f"FAILED {case}\n    {str(error)[-2500:]}", flush=True)
            outcomes.append(False)
        else:
            outcomes.append(True)

    one()
    print(f"{len(outcomes)} cases, {outcomes.count(False)} failed, in {time.monotonic() - began:.0f} s")
    return not all(outcomes)


if __name__ == "__main__":
    sys.exit(main())
