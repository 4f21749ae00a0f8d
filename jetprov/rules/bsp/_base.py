"""The base of the rules whose judgement is in `jetson.bsp`, where the jetson_bsp module finds it too."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

from jetprov.findings import Finding
from jetprov.jetson.bsp import Bsp, disagreements
from jetprov.rules._readings import NotApplicable, Readings, Topic, Unread
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


def vendor_signs(bsp: Bsp) -> list[str]:
    """Having none means nothing while the boot entry cannot be read."""
    if not bsp.vendor_signs and bsp.unreadable and not (bsp.entry and bsp.packaged_files):
        raise Unread("; ".join(bsp.unreadable))
    return bsp.vendor_signs


class Disagreement(Rule):
    needs: ClassVar[tuple[Topic[Any], ...]] = (topics.bsp, topics.declared)
    # The fields of `Bsp` that it cannot do without.
    layers: ClassVar[tuple[str, ...]] = ()

    def judge(self, board: Readings) -> Iterator[Finding]:
        bsp = self.bsp_of(board)
        if any(getattr(bsp, layer) in (None, {}) for layer in self.layers):
            raise Unread("; ".join(bsp.unreadable)) if bsp.unreadable else NotApplicable
        exceptions = (board.get(topics.declared) or {}).get("jetson_packages", ())
        found = board.once((disagreements, self.needs), lambda: disagreements(bsp, exceptions))
        if any(one.rule == self.name for one in found):
            yield from self.own(found, self.evidence(bsp))

    def bsp_of(self, board: Readings) -> Bsp:
        return board[topics.bsp]

    def evidence(self, bsp: Bsp) -> str:
        raise NotImplementedError

    @staticmethod
    def versions(bsp: Bsp, *names: str) -> str:
        return ", ".join(f"{name} {bsp.installed[name].version}" for name in names if name in bsp.installed)


class FirmwareDisagreement(Disagreement):
    needs = (topics.bsp, topics.firmware)

    def bsp_of(self, board: Readings) -> Bsp:
        return replace(board[topics.bsp], firmware=board[topics.firmware])

    def evidence(self, bsp: Bsp) -> str:
        told = {name: value for name, value in vars(bsp.firmware).items() if value is not None}
        return "nvbootctrl: " + ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in told.items())
