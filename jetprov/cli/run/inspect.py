"""`inspect` and `cache inspect`, which read files on this machine."""

from pathlib import Path

from jetprov.cli.commands.cuda import Inspect, InspectCache
from jetprov.cli.run._gpu_output import show, verdicts
from jetprov.cuda.attribution import describe, local_owners
from jetprov.cuda.cache_reading import read_cache
from jetprov.cuda.scanning import scan
from jetprov.cuda.targets import parse_target
from jetprov.errors import InputError, Origin
from jetprov.findings import Finding
from jetprov.report.cuda_model import CacheReport, InspectReport
from jetprov.report.model import ExitCode


def inspect(flags: Inspect) -> ExitCode:
    named = flags.target
    if bool(named) == bool(flags.inventory_flag):
        raise InputError("give one target", remedy="Add --target sm_87, --target 'AGX Orin' or -i INVENTORY.")
    if not named or named.endswith((".yml", ".yaml")):
        if flags.cuda:
            raise InputError(
                "boards tell their own CUDA version", remedy="Use --library-path for an upgrade."
            )
        from jetprov.cli.run import jit

        return jit.inspect(Path(named) if named else None, scan(flags.files), flags)
    if flags.report:
        raise InputError("a report file is about boards", Origin("--report"), "Use --json, or -i INVENTORY.")
    target = parse_target(named, flags.cuda)
    files, findings = verdicts(scan(flags.files), target)
    return show(InspectReport(target=f"sm_{target.sm}", files=files, findings=findings), flags)


def inspect_cache(flags: InspectCache) -> ExitCode:
    libraries = flags.libraries or []
    target = parse_target(flags.target, flags.cuda) if flags.target else None
    reading = read_cache(flags.source, check_hashes=not flags.quick)
    owners = local_owners(libraries, reading.entries)
    report = CacheReport(
        entries=[describe(one, owners) for one in reading.entries], findings=reading.findings
    )
    if reading.has_unknown_format and target and libraries:
        report.files, findings = verdicts(scan(libraries), target)
        report.findings += findings
    elif reading.has_unknown_format:
        remedy = "Name them, and add --target."
        report.findings.append(Finding("no-verdicts", "info", "the libraries' verdicts can stand in", remedy))
    return show(report, flags)
