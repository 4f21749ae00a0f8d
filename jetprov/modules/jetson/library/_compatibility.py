"""Whether a build can run on a board: its processor, its GPU, and what it needs from the loader."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jetprov.cuda.targets import Target
from jetprov.cuda.verdicts import judge
from jetprov.errors import JetprovError
from jetprov.facts.gpu_driver import ask_target
from jetprov.facts.onboard_calls import Call
from jetprov.findings import Finding
from jetprov.jetson.facts import JetsonFacts
from jetprov.jetson.versions import ordered
from jetprov.modules.contract import MissingPrerequisite
from jetprov.modules.jetson.library._artifacts import Build
from jetprov.remote.reader import Reader

_MISSING = "library-missing"
_REBUILD = "Build it on this board's JetPack release, or in that release's container."


@dataclass(frozen=True)
class Fit:
    build: Build
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Surroundings:
    """Where a build is to run."""

    jetson: JetsonFacts | None
    library_path: Sequence[str]
    # Folders whose libraries the deployment takes away from the loader.
    replaced: Sequence[str]
    # Where the files go, for run paths that start at $ORIGIN.
    folder: str


def best_fit(board: Reader, builds: Sequence[Build], around: Surroundings, allow_jit: bool) -> Fit:
    """The first build with nothing against it, or else the one with the least. Raises where none will do."""
    needs = [_needs(build, around) for build in builds]
    asked = [[(library, folders) for _, library, folders in own] for own in needs]
    replies = [board.ask(Call("files.providers", [own, around.replaced], "list libraries")) for own in asked]
    every = [one for build in builds for code in build.gpu_code.values() for one in code]
    has_gpu_code = any(one.containers or one.runtime for one in every)
    target = ask_target(board, around.jetson, around.library_path) if has_gpu_code else None
    fits, refusals = [], []
    for build, own, reply in zip(builds, needs, replies, strict=True):
        findings = list(_processor(build, reply.value["machine"]))
        if not findings:
            findings += _gpu(build, target, allow_jit) if target else ()
            for (name, library, _), found in zip(own, reply.value["found"], strict=True):
                findings += _provided(name, library, build.linkage[name].needs[library], **found)
        if not build.libraries:
            message = f"no file of {build.label} is named lib*.so[.VERSION], so it must be opened by its path"
            findings.append(Finding("library-name", "info", message))
        errors = [finding for finding in findings if finding.severity == "error"]
        refusals += [(build, error) for error in errors]
        fits += [] if errors else [Fit(build, findings)]
    if fits:
        return min(fits, key=lambda fit: sum(finding.severity == "warning" for finding in fit.findings))
    lines = [f"{build.label}: " * (len(builds) > 1) + error.message for build, error in refusals]
    kind = MissingPrerequisite if all(error.rule == _MISSING for _, error in refusals) else JetprovError
    raise kind("\n".join(lines), "\n".join(dict.fromkeys(error.remedy for _, error in refusals)))


def _needs(build: Build, around: Surroundings) -> list[tuple[str, str, list[str]]]:
    """Each file, a library that it needs from the board, and the folders that are tried first."""
    brought = {*map(posixpath.basename, (*build.files, *build.links))}
    brought |= {linkage.soname or "" for linkage in build.linkage.values()}
    needs = []
    for name, linkage in build.linkage.items():
        origin = posixpath.join(around.folder, posixpath.dirname(name))
        run_path = [origin.join(re.split(r"\$ORIGIN|\$\{ORIGIN\}", path)) for path in linkage.run_path]
        folders = [*around.library_path, *map(posixpath.normpath, run_path)]
        needs += [(name, library, folders) for library in linkage.needs if library not in brought]
    return needs


def _processor(build: Build, machine: str) -> Iterator[Finding]:
    for name, linkage in build.linkage.items():
        if linkage.machine != machine:
            message = f"{name} is built for {linkage.machine}, and the board's processor is {machine}"
            yield Finding("library-processor", "error", message, f"Build it for {machine}.")


def _gpu(build: Build, target: Target, allow_jit: bool) -> Iterator[Finding]:
    for name, code in build.gpu_code.items():
        for finding in judge(code, target).findings(name):
            if finding.rule != "gpu-code-jit":
                yield finding
            elif allow_jit:
                remedy = "Deploy a ComputeCache for it, and prove that with a no_jit gate."
                yield Finding(finding.rule, "warning", finding.message, remedy)
            else:
                remedy = f"{finding.remedy}\nOr set 'allow_jit: true', and deploy a ComputeCache with it."
                yield Finding(finding.rule, "error", finding.message, remedy)


def _provided(
    name: str, library: str, wanted: Sequence[str], versions: list[str] | None, others: list[str]
) -> Iterator[Finding]:
    if versions is None:
        instead = f"has {', '.join(others)} but not that" if others else "does not have it"
        remedy = f"Install it first, or name its folder in 'library_path'. Or: {_REBUILD}"
        yield Finding(_MISSING, "error", f"{name} needs {library}, and the board {instead}", remedy)
    # The loader only warns about a library that has no versions at all.
    elif versions and (lacking := set(wanted) - set(versions)):
        newest = max(lacking, key=ordered)
        family = [version for version in versions if version.startswith(newest.rpartition("_")[0] + "_")]
        has = f"goes up to {max(family, key=ordered)}" if family else "lacks it"
        message = f"{name} needs {newest} from {library}, and the board's {has}"
        yield Finding("library-symbol-version", "error", message, _REBUILD)
