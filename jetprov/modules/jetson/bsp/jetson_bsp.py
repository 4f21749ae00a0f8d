"""`jetson_bsp`: keeps the BSP, the kernel and components at the declared versions."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field, field_validator

from jetprov.argument_types import AnyPath
from jetprov.errors import InputError, JetprovError
from jetprov.facts.bsp import BspSurvey
from jetprov.facts.bsp_move import ChangedFilesSurvey, RootSlotSurvey
from jetprov.facts.packages import DpkgSurvey, PinSurvey
from jetprov.findings import Finding
from jetprov.jetson import apt, known_faults, pins, version_change
from jetprov.jetson.bsp import Bsp, disagreements
from jetprov.jetson.pins import UNPINNED, Declaration, Pin
from jetprov.jetson.version_change import Wish
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import Change, Module, Situation, Sources
from jetprov.modules.jetson.bsp._download import FREE_SPACE, Store, free_bytes
from jetprov.modules.jetson.bsp._kept_files import KeptFiles
from jetprov.modules.jetson.bsp._pins import Pinned, pinning
from jetprov.modules.jetson.bsp._version_change import STAGED, UNFINISHED, Leg, Move, Planner
from jetprov.modules.util.apt_runner import LockArguments, await_dpkg, simulation, with_locks
from jetprov.modules.util.file_plan import PathSurvey
from jetprov.parsing.arguments import Version
from jetprov.remote.content import Content
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Glob, ReadText
from jetprov.remote.steps import REBOOT, Step

_UNSUPPORTED = "NVIDIA does not support going back, and the boot firmware is left as it is"
_GOING_BACK = (
    "To go back within one minor release, declare the former one with jetson_bsp_downgrade: true, and apply."
)
# After a move and its reboot, these mean that the board did not boot what was installed.
_NOT_BOOTED = ("kernel-not-installed", "firmware-behind")


class BspArguments(LockArguments):
    l4t: Version | None = Field(None, description="The L4T release, such as `35.4.1`, or `unpinned`.")
    kernel: Version | None = Field(None, description="The kernel, as `uname -r` gives it, or `unpinned`.")
    packages: dict[str, Version] = Field(
        {},
        description="Versions of `tensorrt`, `cuda`, `cudnn`, `deepstream`, `docker` or any package, or "
        "`unpinned`. "
        "A BSP package that is named here is an exception from `l4t`.",
    )
    pin: bool = Field(True, description="False only checks the versions, and leaves pins and holds alone.")
    upgrade: bool = Field(False, description="Allows a later point or minor release, and later packages.")
    downgrade: bool = Field(
        False,
        description="Allows an earlier point release and earlier packages, and so gives an upgrade its undo.",
    )
    vendor: bool = Field(False, description="Allows moving a BSP that has a vendor's carrier or kernel.")
    debs: AnyPath | None = Field(
        None,
        description="A folder of `.deb` files on the controller, for a move to use instead of apt's sources.",
    )
    relative_to: str | None = Field(None, description="The folder that a relative `debs` starts at.")

    @field_validator("l4t")
    @classmethod
    def _is_release(cls, value: str | None) -> str | None:
        release = None if value is None else value.lstrip("rR")
        if release is not None and not re.fullmatch(rf"[0-9]{{2}}(\.[0-9]+){{0,2}}|{UNPINNED}", release):
            raise ValueError(
                f"'{value}' is not an L4T release; write one such as 35.4.1, not JetPack's number"
            )
        return release

    @field_validator("kernel")
    @classmethod
    def _is_kernel(cls, value: str | None) -> str | None:
        return value if value is None else _version(value)

    @field_validator("packages")
    @classmethod
    def _are_packages(cls, value: dict[str, str]) -> dict[str, str]:
        for name in value:
            if name.lower() in ("l4t", "kernel"):
                raise ValueError(f"'{name}' is not a package; set jetson_{name.lower()}")
            if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", name.lower()):
                raise ValueError(f"'{name}' is not the name of a package")
        return {name.lower(): _version(version) for name, version in value.items()}


def _version(text: str) -> str:
    if not re.fullmatch(rf"[0-9][\w.+~:-]*|{UNPINNED}", text, re.ASCII):
        raise ValueError(f"'{text}' is not a version; write its first numbers or all of it, or '{UNPINNED}'")
    return text


def _debs_in(folder: str, relative_to: str | None, sources: Sources) -> dict[str, Path]:
    found: dict[str, Path] = {}
    origin, content = sources.origin_of("debs"), sources.files.content
    for path in sorted(
        filter(Path.is_file, sources.find("debs", folder, "files", relative_to).rglob("*.deb"))
    ):
        first = found.setdefault(path.name, path)
        if first != path and content(first).sha256 != content(path).sha256:
            message = f"{first} and {path} have the same name and differ"
            raise InputError(message, origin, "Give each SoC a folder of its own.")
    if not found:
        message = f"'{folder}' is not a folder with .deb files in it"
        raise InputError(message, origin, "Fill it with 'apt-get download'.")
    return found


@dataclass(frozen=True)
class _State:
    bsp: Bsp
    pins: Sequence[Pin]
    pinned: Pinned
    wish: Wish | None
    broken: Sequence[str]
    free_bytes: int
    staged: bool
    unfinished: Leg | None
    procured: Move | None
    # These two are read only where the board may move.
    kept: KeptFiles
    has_two_roots: bool


class JetsonBsp(Module[BspArguments, _State]):
    """Holds and pins packages. A board on another version is frozen and fails, unless it may move."""

    name = "jetson_bsp"
    Arguments = BspArguments
    can_reboot = True

    def __init__(self, arguments: BspArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._declared = Declaration(arguments.l4t, arguments.kernel, arguments.packages)
        self._procured: Move | None = None
        self._files = sources.files
        self._debs = _debs_in(arguments.debs, arguments.relative_to, sources) if arguments.debs else {}

    def preparation(self, situation: Situation) -> Sequence[Step]:
        """A move of jetprov's own that is still going is waited for by the step that finishes it."""
        may_move = self.arguments.upgrade or self.arguments.downgrade
        return [await_dpkg(self.arguments.lock_timeout, unless_exists=UNFINISHED)] if may_move else []

    def observe(self, board: Reader, situation: Situation) -> _State:
        declared = self._declared
        if declared.l4t or declared.kernel:
            situation.require_jetson()
        survey = BspSurvey(board, [glob for name in declared.packages for glob in pins.patterns_for(name)])
        dpkg, pin_files = DpkgSurvey(board), PinSurvey(board)
        paths = PathSurvey(board, files=map(pins.path_of, declared.subjects))
        free, staged, record = board.ask(FREE_SPACE), board.ask(Glob(STAGED)), board.ask(ReadText(UNFINISHED))
        bsp = survey.bsp()
        found = declared.pins(bsp.installed, None if staged.value else bsp.running_kernel)
        wish = version_change.wish_of(declared, found, bsp)
        kept, has_two_roots = KeptFiles({}), False
        if wish and self._allows(wish):
            leaving = self._leaving(wish, bsp, found)
            changed = ChangedFilesSurvey(board, leaving)
            if any(name.startswith("nvidia-l4t-") for name in leaving) and not bsp.unreadable:
                has_two_roots = RootSlotSurvey(board, bsp.release).follows_firmware()
            kept = KeptFiles(changed.sums())
        return _State(
            bsp,
            found,
            Pinned(pin_files.files(), paths.seen(), dpkg.held()),
            wish,
            dpkg.broken(),
            free_bytes(free.value.answer("stat")),
            bool(staged.value),
            Leg.parse(record.value) if record.value else None,
            self._procured,
            kept,
            has_two_roots,
        )

    def _allows(self, wish: Wish) -> bool:
        return (self.arguments.upgrade or not wish.up) and (self.arguments.downgrade or not wish.down)

    def _leaving(self, wish: Wish, bsp: Bsp, found: Sequence[Pin]) -> Collection[str]:
        """The packages that the move replaces or removes. Until apt has been asked, this is a prediction."""
        if self._procured:
            return self._procured.leaving
        names = {member.name for pin in found if pin.subject in wish.packages for member in pin.members}
        if wish.release:
            staying = {*self._declared.packages, *bsp.firmware_ahead_of(wish.release)}
            names |= {package.name for package in pins.strays_of(wish.release, bsp.installed, staying)}
        return names

    def diff(self, state: _State, situation: Situation) -> Change:
        wish, arguments = state.wish, self.arguments
        if state.unfinished and (arguments.upgrade or arguments.downgrade):
            unmet = [pin for pin in self._pins_after(state, state.unfinished) if not pin.met]
            if state.broken or not unmet:
                return self._finishing(state, state.unfinished, unmet, situation)
        if not wish or not self._allows(wish):
            return self._staying(state, situation)
        refusal = (
            version_change.impossibility(wish, situation.jetson)
            or version_change.obstacle(wish, state.bsp, state.broken, arguments.vendor)
            or (version_change.two_root_file_systems() if state.has_two_roots else None)
            or version_change.shortage(0, state.free_bytes)
        )
        if refusal:
            found = _found(state.pins)
            return Change(found, found, failure=refusal)
        return self._moving(state, wish, situation)

    def procure(self, state: _State, workshop: BuildContext) -> None:
        assert state.wish
        arguments = self.arguments
        supply: Mapping[str, Content] | None = None
        if self._debs:
            supply = {name: self._files.content(path) for name, path in self._debs.items()}
        workshop.perform([with_locks("await_locks", [], arguments.lock_timeout, "waiting for apt")])
        planner = Planner(state.wish, self._declared, state.bsp, state.pinned.files, state.pinned.held)
        self._procured = planner.procure(
            Store(workshop, supply),
            may_downgrade=arguments.downgrade,
            with_way_back=not version_change.why_no_way_back(state.wish, arguments.downgrade),
        )

    def prove(self, board: Reader, state: _State) -> None:
        """The second simulation shows that the preferences protect even if someone lifts the holds."""
        if state.procured and not state.staged:
            for finding in disagreements(state.bsp):
                if finding.rule in _NOT_BOOTED and state.procured.forward.moves_bsp:
                    raise JetprovError(f"after the move, {finding.message}", finding.remedy)
            if unmet := [pin for pin in state.pins if not pin.met]:
                raise JetprovError(f"after the move, {_mismatch(unmet[0])}")
        if state.broken:
            return
        members = {member.name for pin in state.pins for member in pin.members}
        simulations = [board.ask(simulation(["dist-upgrade", *more])) for more in ([], ["--ignore-hold"])]
        for reply in simulations:
            if (
                moved := members
                & apt.parse_simulation(reply.value.answer("apt-get --simulate")).replaced.keys()
            ):
                raise JetprovError(
                    f"in spite of the pin, apt would still move {', '.join(sorted(moved))}",
                    "Another file in /etc/apt/preferences.d overrides it: see 'apt-cache policy PACKAGE'.",
                )

    def _pinning(self, state: _State, wanted: Sequence[Pin]) -> Change:
        patience = self.arguments.lock_timeout
        return pinning(wanted, self._declared.lifted, state.pinned, state.bsp.installed, patience)

    def _staying(self, state: _State, situation: Situation) -> Change:
        members = {member.name: replace(member, held=True) for pin in state.pins for member in pin.members}
        once_held = replace(state.bsp, installed={**state.bsp.installed, **members})
        pinning, found = self.arguments.pin, _found(state.pins)
        bsp = once_held if pinning else state.bsp
        change = replace(
            self._pinning(state, state.pins) if pinning else Change(found, found, undo=[]),
            failure=_failure(state, situation, pinning),
            findings=[] if state.staged else disagreements(bsp, self._declared.packages),
            result={"l4t": state.bsp.release, "boot_files": dict(state.bsp.boot_files)},
        )
        if change.failure or not state.staged:
            return change
        if situation.may_reboot:
            change = replace(
                change,
                before={**change.before, "booted": False},
                after={**change.after, "booted": True},
                undo=None,
                if_not_undoable=_GOING_BACK,
                touches_inference=True,
                makes_stale=True,
            )
        return _with_reboot(change, situation)

    def _moving(self, state: _State, wish: Wish, situation: Situation) -> Change:
        move, patience = state.procured, self.arguments.lock_timeout
        no_way_back = version_change.why_no_way_back(wish, self.arguments.downgrade)
        if move:
            change = self._installing(state, state.kept.forward(move.forward), "move")
            change = replace(change, steps=[*state.kept.steps, *change.steps])
            if move.back:
                reboot = [REBOOT] if move.back.moves_bsp and situation.may_reboot else []
                change = replace(
                    change,
                    undo=[state.kept.back(move.back).step(patience, "undo"), *(change.undo or ()), *reboot],
                )
            else:
                no_way_back = no_way_back or "The package sources no longer offer the former versions."
        else:
            stand_in = Leg(install={}, remove=[], hold=[], boot_label="").step(patience, "move")
            after = {pin.subject: f"{pin.found if pin.met else pin.declared}, pinned" for pin in state.pins}
            change = Change(_found(state.pins), after, [stand_in], [], makes_stale=True, needs_procuring=True)
        faults = known_faults.ahead(situation.jetson, wish.release, wish.packages)
        change = replace(change, findings=[*state.kept.findings, *faults])
        if no_way_back:
            change = replace(change, undo=None, if_not_undoable=no_way_back)
        if wish.down and wish.release:
            finding = Finding("bsp-downgrade", "warning", _UNSUPPORTED, "A reflash is the supported way.")
            change = replace(change, message=_UNSUPPORTED, findings=[finding, *change.findings])
        moves_bsp = wish.release or any(name.startswith("nvidia-l4t-") for name in wish.packages)
        needs_reboot = state.staged or (move.forward.moves_bsp if move else moves_bsp)
        return _with_reboot(change, situation) if needs_reboot else change

    def _finishing(self, state: _State, leg: Leg, unmet: Sequence[Pin], situation: Situation) -> Change:
        change = replace(
            self._installing(state, leg, "finish"),
            undo=None,
            if_not_undoable=_GOING_BACK,
            message="this finishes a move that was interrupted",
        )
        if state.broken:
            remedy = "apply finishes it. Do not reboot the board before that."
            finding = Finding(
                "dpkg-unfinished", "warning", version_change.unhealthy(state.broken).message, remedy
            )
            change = replace(change, findings=[finding])
        if unmet:
            failure = JetprovError(
                f"an interrupted move is finished, and {_mismatch(unmet[0])}", "Apply again."
            )
            return replace(change, failure=failure, converges=False)
        return _with_reboot(change, situation) if leg.moves_bsp else change

    def _pins_after(self, state: _State, leg: Leg) -> list[Pin]:
        return self._declared.pins(apt.after(state.bsp.installed, leg.install, leg.remove), None)

    def _installing(self, state: _State, leg: Leg, log_name: str) -> Change:
        """The new pins come first, so that a move which is cut short leaves the board pinned."""
        change = self._pinning(state, self._pins_after(state, leg))
        return replace(
            change,
            before=_found(state.pins),
            steps=[*change.steps, leg.step(self.arguments.lock_timeout, log_name)],
            touches_inference=True,
            makes_stale=True,
            witnesses=[f"/var/lib/dpkg/info/{name}.md5sums" for name in leg.install],
        )


def _with_reboot(change: Change, situation: Situation) -> Change:
    if situation.may_reboot:
        return replace(change, steps=[*change.steps, REBOOT], needs_reboot=True)
    return replace(change, awaits_reboot="the BSP that was installed needs a reboot", staged=True)


def _found(found: Sequence[Pin]) -> dict[str, object]:
    return {pin.subject: pin.found or "not installed" for pin in found}


def _mismatch(pin: Pin) -> str:
    if pin.found:
        return f"{pin.subject} is {pin.found}, not {pin.declared}"
    return f"{pin.subject} {pin.declared} is not installed"


def _failure(state: _State, situation: Situation, pinning: bool) -> JetprovError | None:
    if state.broken and state.unfinished:
        return JetprovError(
            f"a move was interrupted, and left half done: {', '.join(state.broken)}",
            "Apply with jetson_bsp_upgrade: true to finish it, before the board reboots.",
        )
    if any(not member.sound for pin in state.pins for member in pin.members):
        return version_change.unhealthy(state.broken)
    unmet = [pin for pin in state.pins if not pin.met]
    if not unmet:
        return None
    problems = [_mismatch(pin) + (pins.FROZEN if pinning and pin.members else "") for pin in unmet]
    if not state.wish:
        way = "bring it there: the kernel follows jetson_l4t, and the apt module installs packages."
    elif refusal := version_change.impossibility(state.wish, situation.jetson):
        problems.append(refusal.message)
        way = refusal.remedy[0].lower() + refusal.remedy[1:]
    else:
        way = f"allow the move with {' and '.join(f'{name}: true' for name in state.wish.needs)}."
    return JetprovError("; ".join(problems), f"Declare the version that this board has, or {way}")
