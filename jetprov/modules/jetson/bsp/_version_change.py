"""A move of pinned packages: working it out, and the step that makes it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib import resources

from pydantic import BaseModel, ValidationError

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.facts.bsp_move import IS_STOCK
from jetprov.jetson import apt, packages, pins, version_change_packages
from jetprov.jetson.apt import Transaction
from jetprov.jetson.bsp import Bsp
from jetprov.jetson.packages import BOOTLOADER
from jetprov.jetson.pins import Declaration, PinFile
from jetprov.jetson.version_change import Wish
from jetprov.jetson.version_change_packages import NotOffered
from jetprov.modules.jetson.bsp._download import STORE, Store
from jetprov.modules.util.apt_runner import exactly, with_locks
from jetprov.remote.steps import Run

# There from before dpkg starts until it has succeeded.
UNFINISHED = f"{STORE}/unfinished"
# There from a move of the BSP until the next boot.
STAGED = "/run/jetprov-bsp-staged"

_MOVE = IS_STOCK + resources.files(__package__).joinpath("bsp_move.sh").read_text("utf-8")
_SUPPLY = "Mend the board's apt sources, or give jetson_bsp_debs a folder of the packages on the controller."


class Leg(BaseModel, frozen=True):
    """A move in one direction. The board keeps it until it is done, so that another run can finish it."""

    install: dict[str, str]
    remove: list[str]
    hold: list[str]
    boot_label: str
    # A folder with copies of changed files, and those that are put back if the move replaces them.
    kept: str = ""
    put_back: list[str] = []

    @classmethod
    def parse(cls, text: str) -> "Leg":
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            raise UnreadableOutput(UNFINISHED, text) from None

    @property
    def moves_bsp(self) -> bool:
        return any(name.startswith("nvidia-l4t-") for name in (*self.install, *self.remove))

    def step(self, patience: int, log_name: str) -> Run:
        lists = (" ".join(names) for names in (exactly(self.install), self.remove, self.hold))
        words = [
            STORE,
            STAGED,
            self.model_dump_json(),
            self.boot_label,
            *lists,
            self.kept,
            "\n".join(self.put_back),
        ]
        log = f"{STORE}/{log_name}.log"
        return with_locks(_MOVE, words, patience, f"moving the packages (see {log})", log)


@dataclass(frozen=True)
class Move:
    forward: Leg
    back: Leg | None
    # The installed packages that it replaces or removes.
    leaving: Collection[str]


@dataclass(frozen=True)
class Planner:
    wish: Wish
    declaration: Declaration
    bsp: Bsp
    pin_files: Mapping[str, PinFile]
    # Every package that is held, also outside the BSP.
    held: Collection[str]

    def procure(self, store: Store, *, may_downgrade: bool, with_way_back: bool) -> Move:
        planned = self._plan(store)
        if planned.downgrades and not may_downgrade:
            raise JetprovError("the move would downgrade some packages", "Set jetson_bsp_downgrade: true.")
        after = self.declaration.pins(apt.after(self.bsp.installed, planned.install, planned.remove), None)
        for pin in after:
            if not pin.met:
                message = f"after the move {pin.subject} would be {pin.found or 'absent'}, not {pin.declared}"
                raise JetprovError(message, "Declare versions that belong together.")
        back = None
        if with_way_back:
            back = version_change_packages.way_back(planned, store.depends(planned.install), self.wish.origin)
            if tied := (planned.replaced.keys() - back.install.keys() - {BOOTLOADER}) & set(pins.ESSENTIAL):
                raise JetprovError(
                    f"the move could not be undone: its firmware needs the new {', '.join(sorted(tied))}",
                    "Unset jetson_bsp_downgrade to go without an undo.",
                )
        if back and (lacking := store.lacking(back.install)):
            if self.wish.up:
                raise JetprovError(
                    f"the move could not be undone: the package sources no longer offer {', '.join(lacking)}",
                    "Supply them with jetson_bsp_debs, or unset jetson_bsp_downgrade to go without an undo.",
                )
            back = None
        store.download(planned, back)
        members = {member.name for pin in after for member in pin.members}
        return Move(
            self._leg(planned, members), self._leg(back, set()) if back else None, list(planned.replaced)
        )

    def _plan(self, store: Store) -> Transaction:
        installed, declared = self.bsp.installed, self.declaration.packages
        members = [
            glob for subject in (*packages.COMPONENTS, *declared) for glob in pins.patterns_for(subject)
        ]
        offers = store.offers(self.wish, ["nvidia-l4t-*", *members])
        fixed = [name for name, version in declared.items() if version != pins.UNPINNED]
        fixed += [
            subject
            for subject in (*packages.COMPONENTS, *installed)
            if pins.path_of(subject) in self.pin_files and subject not in declared
        ]
        fixed += self.bsp.firmware_ahead_of(self.wish.release) if self.wish.release else []
        try:
            request = version_change_packages.request_for(self.wish, installed, offers, fixed)
        except NotOffered as error:
            complaints = f"; apt said: {store.complaints}" if store.complaints else ""
            raise JetprovError(error.message + complaints, store.clock_remedy or _SUPPLY) from None
        planned = store.simulate(request)
        pinned = [name for file in self.pin_files.values() for name in file.members]
        version_change_packages.check(request, planned, installed, {*self.held, *pinned})
        version_change_packages.check_nothing_is_lost(request, planned, self.declaration.lifted)
        version_change_packages.check_other_pins(planned, self.pin_files, self.declaration.subjects)
        return planned

    def _leg(self, transaction: Transaction, members: set[str]) -> Leg:
        hold = sorted(members.union(self.held).difference(self.declaration.lifted))
        label = self.bsp.entry.label if self.bsp.entry else ""
        return Leg(install=dict(transaction.install), remove=transaction.remove, hold=hold, boot_label=label)
