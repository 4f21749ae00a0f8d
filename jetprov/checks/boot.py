"""The `boot` check: the board can boot again, and into the entry that its owner chose."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel

from jetprov.checks.contract import Verdict
from jetprov.errors import Unreadable
from jetprov.facts.bootability import Bootability, BootabilitySurvey
from jetprov.jetson.boot import EXTLINUX
from jetprov.remote.reader import Reader

# NVIDIA's kernel package makes this entry the default whenever it is installed.
_STOCK_ENTRY = "primary"


class State(BaseModel):
    version: Literal[1] = 1
    entry: str | None = None
    kernel_stamp: str = ""
    confirms_boots: bool = False
    problems: list[str] = []


def ask(reader: Reader) -> Callable[[], State]:
    survey = BootabilitySurvey(reader)

    def state() -> State:
        try:
            return state_of(survey.bootability())
        except Unreadable:
            # `judge` reports it if it lasts.
            return State()

    return state


def state_of(found: Bootability) -> State:
    return State(
        entry=found.entry,
        kernel_stamp=found.kernel_stamp,
        confirms_boots=found.confirms_boots,
        problems=[finding.message for finding in found.findings],
    )


def judge(reader: Reader, before: State) -> Verdict:
    try:
        return compare(before, BootabilitySurvey(reader).bootability())
    except Unreadable as error:
        return Verdict("not_measured", error.message, error.remedy)


def compare(before: State, now: Bootability) -> Verdict:
    new = [(one.message, one.remedy) for one in now.findings if one.message not in before.problems]
    rules = {one.rule for one in now.findings}
    if before.entry and not now.entry and "boot-entry-invalid" not in rules:
        new.append((f"{EXTLINUX} is gone", "Restore it before the next reboot."))
    was_reset = now.entry == _STOCK_ENTRY and now.kernel_stamp != before.kernel_stamp
    if was_reset and before.entry not in (None, _STOCK_ENTRY):
        message = (
            f"NVIDIA's kernel package changed the default boot entry from '{before.entry}' to '{now.entry}'"
        )
        new.append((message, f"Set 'DEFAULT {before.entry}' in {EXTLINUX} before the next reboot."))
    if before.confirms_boots and not now.confirms_boots and "boot-not-confirmed" not in rules:
        message = "the unit that tells the firmware that a boot has succeeded is gone"
        new.append((message, "Restore it. Without it, the board goes into recovery after three boots."))
    if new:
        messages, remedies = zip(*new, strict=True)
        return Verdict("failed", "; ".join(messages), " ".join(dict.fromkeys(remedies)))
    return Verdict("passed", f"the entry '{now.entry}' boots next" if now.entry else "")
