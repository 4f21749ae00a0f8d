"""Puts every assumption to a board, or to a recording of one."""

import inspect
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from jetprov.errors import JetprovError
from jetprov.facts.gather import gather
from jetprov.findings import Finding
from jetprov.remote.reader import Reader
from jetprov.selftest.assumptions import ASSUMPTIONS
from jetprov.selftest.contract import NeedsRoot, NotApplicable, Subject
from jetprov.selftest.owner_assumptions import PRIVATE
from jetprov.transport.link import Unreachable

# Begins the answer to a question that the jetprov which made a recording did not ask yet.
NOT_RECORDED = "the bundle has no answer to"
EVERY_ASSUMPTION = ASSUMPTIONS | PRIVATE


class Check(BaseModel):
    assumption: str
    status: Literal["holds", "broken", "not_applicable", "not_checked"]
    detail: str

    def findings(self) -> list[Finding]:
        rule = f"assumption-{self.assumption}"
        if self.status == "not_checked":
            return [Finding(rule, "warning", f"not checked: {self.detail}")]
        if self.status != "broken":
            return []
        message = f"this does not hold: {inspect.getdoc(EVERY_ASSUMPTION[self.assumption])}"
        return [Finding(rule, "error", message, "Please report it, with the bundle.", evidence=self.detail)]


def examine(reader: Reader, is_root: bool, unrecorded: Reader | None = None) -> list[Check]:
    """The private assumptions are put through `unrecorded`, and left out without it."""
    facts = gather(reader, is_root)
    if facts.jetson is None:
        raise JetprovError("this host is not a Jetson: it has no Tegra SoC", "Leave it out with --limit.")
    subject = Subject(reader, facts, facts.jetson, is_root)
    checks = [_check(name, subject) for name in ASSUMPTIONS]
    if unrecorded:
        subject = replace(subject, reader=unrecorded)
        checks += [_check(name, subject) for name in PRIVATE]
    return checks


def _check(name: str, subject: Subject) -> Check:
    try:
        return Check(assumption=name, status="holds", detail=EVERY_ASSUMPTION[name](subject))
    except NotApplicable as reason:
        return Check(assumption=name, status="not_applicable", detail=str(reason))
    except NeedsRoot:
        return Check(assumption=name, status="not_checked", detail="it needs root; add -K")
    except Unreachable:
        raise
    except JetprovError as error:
        status = "not_checked" if NOT_RECORDED in error.message else "broken"
        return Check(assumption=name, status=status, detail=error.message)
    except Exception as error:
        # A real board may well answer what no parser was ready for, and that is the news.
        return Check(assumption=name, status="broken", detail=f"jetprov itself failed: {error!r}")
