"""Stores nights of a fleet from ten writers at once, checks that nothing is lost, and reads one timeline.

python benchmarks/shared_state.py [--boards 10000] [--nights 30] [--state URL]

Without --state it starts a PostgreSQL server of its own. A database that you name must be empty.
"""

import argparse
import json
import multiprocessing
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import datetime, timedelta, timezone
from pathlib import Path

from jetprov.history import database
from jetprov.history.boards import Update, load_memories
from jetprov.history.runs import list_runs, save_run
from jetprov.history.states import State, packed
from jetprov.history.timeline import visits_of
from jetprov.report.model import GateReport, HostReport, Report, TaskReport

WRITERS = 10
TASKS = [TaskReport(name=f"Task {number}", module="copy") for number in range(30)]
PACKAGES = packed({f"package-{number}": "1.0" for number in range(2000)})


def name_of(board):
    return f"camera-{board:05}"


def write(folder, url, boards, night, writer):
    """Every board has its own facts and state, and a figure that differs every night."""
    at = (datetime.now(timezone.utc) - timedelta(days=60 - night)).isoformat(timespec="seconds")
    hosts, updates = {}, {}
    for board in range(writer, boards, WRITERS):
        gate = GateReport(name="speed", type="latency", status="passed", measured=board + night / 100)
        hosts[name_of(board)] = HostReport(facts={"serial": board}, tasks=TASKS, gates=[gate])
        seen = State({"packages": PACKAGES, "board": packed({"serial": str(board)})})
        updates[name_of(board)] = Update({"last_seen": at}, seen=seen)
    report = Report(command="drift", run_id=f"{night}-{writer}", hosts=hosts)
    save_run(database.locate(folder, url), report, updates, at)


def measure(folder, url, boards, nights):
    state, seconds = database.locate(folder, url), []
    if list_runs(state):
        sys.exit(f"{state} is not empty")
    with multiprocessing.get_context("spawn").Pool(WRITERS) as pool:
        for night in range(nights):
            start = time.perf_counter()
            pool.starmap(write, [(folder, url, boards, night, writer) for writer in range(WRITERS)], 1)
            seconds.append(time.perf_counter() - start)
    with database.transaction(state, writes=False) as store:
        (stored,) = store.execute("SELECT count(*) FROM visits").fetchone()
    memories = load_memories(state, list(map(name_of, range(boards))))
    start = time.perf_counter()
    timeline = visits_of(database.locate(folder, url), name_of(7))
    timeline_seconds = time.perf_counter() - start
    assert [visit.report.gates[0].measured for visit in timeline] == [7 + n / 100 for n in range(nights)]
    return {
        "lost_visits": boards * nights - stored,
        "lost_states": sum(memory.seen is None for memory in memories.values()),
        "median_night_seconds": round(sorted(seconds)[nights // 2], 2),
        "timeline_seconds": round(timeline_seconds, 3),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--boards", type=int, default=10_000)
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--state")
    asked = parser.parse_args()
    with ExitStack() as stack:
        if asked.state is None:
            sys.path.insert(0, str(Path(__file__).parents[1]))
            from tests.history.postgres import running

            asked.state = stack.enter_context(running()).new_database()
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        result = measure(folder, asked.state, asked.boards, asked.nights)
    print(json.dumps(result))
    sys.exit(bool(result["lost_visits"] or result["lost_states"]))
