"""Interrupts `jetprov apply` at seeded points, and checks each board after. See docs/evidence.md."""

import argparse
import bisect
import itertools
import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.campaign.scenario import PINS, UPGRADE, Stage
from benchmarks.campaign.trial import AFTER_THE_TASKS, KINDS, TASKS, Moment, attempt, measure

_DRAWS = 10


def moment_at(arrivals, fraction):
    """Half of the scale is the run's messages and half its time, so neither bursts nor waits crowd it."""
    duration = sum(arrival.seconds for arrival in arrivals)
    widths = [(1 / len(arrivals) + arrival.seconds / duration) / 2 for arrival in arrivals]
    starts = [0, *itertools.accumulate(widths[:-1])]
    index = bisect.bisect_right(starts, fraction) - 1
    into = (fraction - starts[index]) / widths[index]
    return Moment(arrivals[index].received, round(arrivals[index].seconds * into, 4))


def run_point(stage, reference, index, count, options):
    """Each point has its own slice of the run. One that comes too late is drawn again, from all of it."""
    chance = random.Random(f"{options.seed} {stage.scenario.name} {index}")
    kind = options.kind or KINDS[(options.seed + index) % len(KINDS)]
    first, last = options.span
    fraction = (index + chance.random()) / count
    for missed in range(_DRAWS):
        moment = moment_at(reference.arrivals, first + (last - first) * fraction)
        if outcome := attempt(stage, reference, kind, moment):
            verdict = "\n    ".join(["FAILED", *outcome.problems]) if outcome.problems else "ok"
            print(f"{outcome.scenario} {index}: {kind} in '{outcome.task}': {verdict}", file=sys.stderr)
            return outcome, missed
        fraction = chance.random()
    raise RuntimeError(f"{kind} did not land inside a run in {_DRAWS} draws")


def run_campaign(counts, options):
    """The outcomes, and how many draws missed their run."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
            # Compiling jetprov anew for each command would be most of a point's cost.
            os.environ["PYTHONPYCACHEPREFIX"] = f"{folder}/bytecode"

        def prepare(scenario):
            stage = Stage(scenario, Path(tempfile.mkdtemp(dir=folder)))
            return stage, measure(stage)

        prepared = pool.map(prepare, [scenario for scenario, count in counts if count])
        points = [
            (stage, reference, index, count, options)
            for (stage, reference), count in zip(prepared, [n for _, n in counts if n], strict=True)
            for index in range(count)
        ]
        random.Random(options.seed).shuffle(points)
        results = list(pool.map(lambda point: run_point(*point), points))
    return [outcome for outcome, _ in results], sum(missed for _, missed in results)


def summary(outcomes, missed):
    def row(label, chosen):
        kinds = Counter(outcome.kind for outcome in chosen)
        upgrades = sum(outcome.scenario == UPGRADE.name for outcome in chosen)
        failed = sum(bool(outcome.problems) for outcome in chosen)
        return [label, *(kinds[kind] for kind in KINDS), len(chosen), upgrades, failed]

    head = ["Task in hand", *KINDS, "Points", "With an upgrade", "Failed"]
    tasks = [
        row(task, [o for o in outcomes if o.task == task]) for task in (*TASKS.values(), AFTER_THE_TASKS)
    ]
    table = [head, ["---"] * len(head), *tasks, row("all", outcomes)]
    return "\n".join(
        [
            *(f"| {' | '.join(map(str, cells))} |" for cells in table),
            f"Runs that rode out their fault: {sum(o.exit_code == 0 for o in outcomes)}",
            f"Faults that left dpkg damaged: {sum(o.dpkg_was_damaged for o in outcomes)}",
            f"Draws that came after their run, not counted: {missed}",
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=201)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--upgrades", type=float, default=0.2, help="the share of points with a BSP upgrade")
    parser.add_argument("--kind", choices=KINDS, help="only this fault")
    parser.add_argument("--span", type=float, nargs=2, default=(0, 1), help="only this part of the run")
    parser.add_argument("--jobs", type=int, default=3, help="points at a time")
    parser.add_argument("--json", type=Path, help="a file for every point's outcome")
    options = parser.parse_args()
    if options.points < 1 or options.jobs < 1 or not 0 <= options.upgrades <= 1:
        parser.error("--points and --jobs must be positive, and --upgrades between 0 and 1")
    if not 0 <= options.span[0] <= options.span[1] <= 1:
        parser.error("--span takes two rising numbers between 0 and 1")
    started = time.monotonic()
    upgrades = round(options.points * options.upgrades)
    counts = [(PINS, options.points - upgrades), (UPGRADE, upgrades)]
    outcomes, missed = run_campaign(counts, options)
    if options.json:
        options.json.write_text(json.dumps([asdict(outcome) for outcome in outcomes], indent=1))
    print(summary(outcomes, missed))
    print(f"Seed {options.seed}, {time.monotonic() - started:.0f} s")
    return int(any(outcome.problems for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
