"""Joins the reports of a sharded run, and refuses any set that is not exactly one run of one fleet."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path

from jetprov.errors import InputError, Origin
from jetprov.inventory.shards import fingerprint
from jetprov.report.checks import started
from jetprov.report.grouping import groups_of
from jetprov.report.model import Report, ShardReport

Part = tuple[Path, Report]

_RERUN = "Run every shard with the same command, inventory, --limit and N."


def merge(parts: Sequence[Part], within: timedelta, allow_missing: bool) -> Report:
    shards = _by_number(parts)
    shards = _of_the_last_run(shards, within, allow_missing)
    reports = [report for _, (_, report) in sorted(shards.items())]
    shard = _shard(*parts[0])
    missing = [number for number in range(1, shard.of + 1) if number not in shards]
    hosts = dict(sorted((name, host) for report in reports for name, host in report.hosts.items()))
    if missing and not allow_missing:
        listed = ", ".join(map(str, missing[:20])) + (" and more" if len(missing) > 20 else "")
        raise InputError(
            f"shard {listed} of {shard.of} is missing, with {shard.fleet_size - len(hosts)} of the "
            f"{shard.fleet_size} boards",
            remedy="Run what is missing, or add --allow-missing for a report that says so.",
        )
    if not missing and fingerprint(hosts) != shard.fleet:
        problem = (
            f"the shards hold {len(hosts)} boards, which are not the {shard.fleet_size} that were selected"
        )
        raise InputError(problem, remedy="A report was edited, or is of a run with --resume.")
    halts = [f"shard {number}: {one.halted}" for number, (_, one) in sorted(shards.items()) if one.halted]
    return min(reports, key=started).model_copy(
        update={
            "hosts": hosts,
            "groups": groups_of(hosts) if reports[0].command == "facts" else [],
            "shard": None,
            "merged_runs": [report.run_id for report in reports],
            "missing_shards": missing,
            "halted": "; ".join(halts) or None,
            "interrupted": any(report.interrupted for report in reports),
            "accepted_regression": any(report.accepted_regression for report in reports),
            "skipped_gates": sorted({gate for report in reports for gate in report.skipped_gates}),
        }
    )


def _shard(path: Path, report: Report) -> ShardReport:
    if report.shard is None:
        what = "a merged report" if report.merged_runs else "the report of a run without --shard"
        raise InputError(f"this is {what}", Origin(str(path)), "Leave it out.")
    return report.shard


def _by_number(parts: Sequence[Part]) -> dict[int, Part]:
    traits: dict[str, Callable[[Report, ShardReport], object]] = {
        "command": lambda report, _: report.command,
        "number of shards": lambda _, shard: shard.of,
        "set of hosts": lambda _, shard: f"{shard.fleet_size} hosts ({shard.fleet})",
    }
    first_path, first = parts[0]
    shards: dict[int, Part] = {}
    for path, report in parts:
        shard = _shard(path, report)
        for trait, of in traits.items():
            own, wanted = of(report, shard), of(first, _shard(first_path, first))
            if own != wanted:
                problem = f"its {trait} differs from that of {first_path}: {own}, not {wanted}"
                raise InputError(problem, Origin(str(path)), _RERUN)
        if shard.number in shards:
            problem = f"shard {shard.number}/{shard.of} is also in {shards[shard.number][0]}"
            raise InputError(problem, Origin(str(path)), "Leave one out.")
        shards[shard.number] = path, report
    return shards


def _of_the_last_run(shards: dict[int, Part], within: timedelta, allow_missing: bool) -> dict[int, Part]:
    """A shard that never ran leaves last night's file in place, which is as good as none."""
    newest_path, newest = max(shards.values(), key=lambda part: started(part[1]))
    ages = {number: started(newest) - started(report) for number, (_, report) in shards.items()}
    for number, age in ages.items():
        if age > within and not allow_missing:
            problem = (
                f"it is {age / timedelta(hours=1):.1f} hours older than {newest_path}, so of another run"
            )
            raise InputError(
                problem, Origin(str(shards[number][0])), "Run that shard again, or raise --within."
            )
    return {number: part for number, part in shards.items() if ages[number] <= within}
