"""`jetson_bsp`: keeps the BSP, the kernel and components at the declared versions."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field, field_validator

from jetprov.board.content import Content
from jetprov.board.reader import Reader
from jetprov.board.reads import Query
from jetprov.board.steps import Run, Step
from jetprov.errors import JetprovError
from jetprov.findings import Finding
from jetprov.jetson import packages, pins
from jetprov.jetson.packages import Package
from jetprov.jetson.pins import Pin
from jetprov.language.schema import Arguments, Version
from jetprov.modules.contract import Change, Module, Situation
from jetprov.modules.placing import PUBLIC_FILE, PUBLIC_FOLDER, PathSurvey, Placement, Seen
from jetprov.survey.packages import PackageSurvey

_SIMULATE = ["apt-get", "--simulate", "-o", "Dir::Log::Planner=", "dist-upgrade"]


class BspArguments(Arguments):
    l4t: Version | None = Field(None, description="The L4T release, such as `35.4.1`.")
    kernel: Version | None = Field(None, description="The running kernel, as `uname -r` gives it.")
    packages: dict[str, Version] = Field(
        {}, description="Versions of `tensorrt`, `cuda`, `cudnn`, `deepstream` or any apt package."
    )

    @field_validator("l4t")
    @classmethod
    def _is_release(cls, value: str | None) -> str | None:
        release = None if value is None else value.lstrip("rR")
        if release is not None and not re.fullmatch(r"\d\d(\.\d+){0,2}", release):
            raise ValueError(
                f"'{value}' is not an L4T release; write one such as 35.4.1, not JetPack's number"
            )
        return release

    @field_validator("packages")
    @classmethod
    def _are_package_names(cls, value: dict[str, str]) -> dict[str, str]:
        for name in value:
            if name.lower() in ("l4t", "kernel"):
                raise ValueError(f"'{name}' is not a package; set jetson_{name.lower()}")
            if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", name.lower()):
                raise ValueError(f"'{name}' is not the name of a package")
        return {name.lower(): version for name, version in value.items()}


@dataclass(frozen=True)
class _State:
    installed: dict[str, Package]
    pins: Sequence[Pin]
    preference_files: Seen

    @property
    def members(self) -> dict[str, Package]:
        return {member.name: member for pin in self.pins for member in pin.members}


class JetsonBsp(Module[BspArguments, _State]):
    """Holds and pins packages. A board on another version is frozen where it is, and fails."""

    name = "jetson_bsp"
    Arguments = BspArguments

    def observe(self, board: Reader, situation: Situation) -> _State:
        wanted = self.arguments
        if wanted.l4t or wanted.kernel:
            situation.require_jetson()
        patterns = [glob for subject in wanted.packages for glob in pins.patterns_for(subject)]
        survey = PackageSurvey(board, [*packages.BSP, *patterns])
        uname = board.ask(Query(["uname", "-r"]))
        files = PathSurvey(
            board, files=[pins.path_of(subject) for subject in ("l4t", "kernel", *wanted.packages)]
        )
        installed = survey.installed()
        found = [
            pins.package_pin(subject, version, installed) for subject, version in wanted.packages.items()
        ]
        if wanted.kernel:
            found.insert(0, pins.kernel_pin(wanted.kernel, uname.value.answer("uname").strip(), installed))
        if wanted.l4t:
            found.insert(0, pins.l4t_pin(wanted.l4t, installed))
        return _State(installed, found, files.seen())

    def diff(self, state: _State, situation: Situation) -> Change:
        placement = Placement(state.preference_files)
        before: dict[str, object] = {}
        after: dict[str, object] = {}
        for pin in state.pins:
            before[pin.subject] = after[pin.subject] = "not installed"
            if pin.members:
                path = pins.path_of(pin.subject)
                placement.folder(posixpath.dirname(path), PUBLIC_FOLDER)
                placement.file(path, Content.of(pin.preferences()), PUBLIC_FILE)
                frozen = path not in placement.after and all(member.held for member in pin.members)
                before[pin.subject] = f"{pin.found}, {'pinned' if frozen else 'not pinned'}"
                after[pin.subject] = f"{pin.found}, pinned"
        steps: list[Step] = placement.steps
        undo: list[Step] = placement.undo
        if loose := [name for name, member in state.members.items() if not member.held]:
            steps.append(Run(["apt-mark", "hold", *loose], label="apt-mark hold"))
            undo.insert(0, Run(["apt-mark", "unhold", *loose], label="apt-mark unhold"))
        return Change(
            before,
            after,
            steps,
            undo,
            touches_inference=False,
            failure=_failure(state),
            findings=_findings(state),
        )

    def prove(self, board: Reader, state: _State) -> None:
        """The second simulation shows that the preferences protect even if someone lifts the holds."""
        simulations = [board.ask(Query([*_SIMULATE, *more], timeout=300)) for more in ([], ["--ignore-hold"])]
        for simulation in simulations:
            moved = pins.moved_by(simulation.value.answer("apt-get --simulate")) & state.members.keys()
            if moved:
                raise JetprovError(
                    f"in spite of the pin, apt would still move {', '.join(sorted(moved))}",
                    "Another file in /etc/apt/preferences.d overrides it: see 'apt-cache policy PACKAGE'.",
                )


def _failure(state: _State) -> JetprovError | None:
    if broken := [name for name, member in state.members.items() if not member.sound]:
        return JetprovError(
            f"an installation was left half done: {', '.join(broken)}",
            "Run 'dpkg --configure -a' on the board.",
        )
    unmet = [pin for pin in state.pins if not pin.met]
    if not unmet:
        return None
    problems = (
        f"{pin.subject} is {pin.found}, not {pin.declared}; it is frozen where it is"
        if pin.members
        else f"{pin.subject} {pin.declared} is not installed"
        for pin in unmet
    )
    return JetprovError(
        "; ".join(problems),
        "Declare the version that this board has, or bring it to the declared one and apply again.",
    )


def _findings(state: _State) -> list[Finding]:
    release = next((pin.release for pin in state.pins if pin.release), None)
    strays = pins.strays_of(release, state.installed) if release else []
    if not strays:
        return []
    listed = ", ".join(f"{package.name} {package.version}" for package in strays)
    remedy = "They are pinned as they are. Check that this is meant."
    return [Finding("mixed-bsp", "warning", f"some packages are not from L4T {release}: {listed}", remedy)]
