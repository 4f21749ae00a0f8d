"""The stand-in for Nsight Systems: `profile`, `stats` and `export`, as far as DLA work goes."""

import json
import os
import subprocess
import sys
import tempfile

from . import state

_COLUMNS = "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Style,Range"
_VALUED = ("-o", "-r", "-f", "-t")


def main(argv: list[str], version: str, misses_dla: bool) -> int:
    year = int(version[:4])
    command, flags, rest = argv[0] if argv else "", {}, argv[1:]
    while rest and rest[0].startswith("-"):
        flag, _, value = rest.pop(0).partition("=")
        flags[flag] = rest.pop(0) if flag in _VALUED and rest else value
    if command == "--version":
        print(f"NVIDIA Nsight Systems version {version}.1-00000000v0")
    elif command == "profile":
        return _profile(flags, rest, "nvmedia" if year < 2024 else "tegra-accelerators", misses_dla)
    elif command == "stats" and rest and flags.get("-r") == ("nvtxsum" if year < 2023 else "nvtx_sum"):
        rows = state.read_json(rest[0])["ranges"].items()
        print(
            _COLUMNS, *(f"1.0,{n}000,{n},1000.0,1000.0,1000,1000,0.0,PushPop,{k}" for k, n in rows), sep="\n"
        )
    elif command == "export" and rest and flags.get("--type") == "json" and "--output" in flags:
        report = state.read_json(rest[0])
        texts = [
            f"Number of {source} events collected: \t{count}." for source, count in report["events"].items()
        ]
        lines = [{"Environment": report["environment"]}, *({"DiagnosticEvent": {"Text": t}} for t in texts)]
        state.write_text(flags["--output"], "".join(f"{json.dumps(line)}\n" for line in lines))
    else:
        print(f"ERROR: unknown command, report or option in: {' '.join(argv)}", file=sys.stderr)
        return 1
    return 0


def _profile(flags: dict[str, str], program: list[str], accelerators: str, misses_dla: bool) -> int:
    offered = {
        "--accelerator-trace": [accelerators],
        "--trace": ["cuda", "nvtx", "osrt", "cudla", accelerators],
    }
    if "--help" in flags:
        print("usage: nsys profile [<args>] [application] [<application args>]")
        for flag, values in offered.items():
            print(f"\n\t{flag}=\n\n\t   Possible values are {', '.join(map(repr, values))} or 'none'.")
        return 0
    asked = {flag: flags.get(flag, "none").split(",") for flag in offered}
    if illegal := [
        value for flag in offered for value in asked[flag] if value not in [*offered[flag], "none"]
    ]:
        print(f"Illegal option-argument: {illegal[0]}", file=sys.stderr)
        return 1
    with tempfile.NamedTemporaryFile("r") as notes:
        code = subprocess.run(program, env=os.environ | {state.TRACE_VARIABLE: notes.name}).returncode
        inferences, loadables, through_cudla = map(int, notes.read().split() or (0, 0, 0))
    tasks = inferences * loadables
    ranges, events = {"TensorRT:ExecutionContext::enqueue": inferences}, {"NVTX": inferences + tasks}
    if tasks and through_cudla and "cudla" in asked["--trace"]:
        ranges |= {"cuDLA:cudlaSubmitTask": tasks, "cuDLA:cudlaModuleLoadFromMemory": loadables}
    elif tasks and "nvmedia" in asked["--trace"]:
        events["NvMedia"] = 2 if misses_dla else tasks
    if tasks and accelerators in asked["--accelerator-trace"]:
        events["other accelerators"] = 2 * tasks
    report = {"environment": dict(os.environ), "ranges": ranges, "events": events}
    state.write_text(f"{flags.get('--output') or flags.get('-o', 'report1')}.nsys-rep", json.dumps(report))
    return code
