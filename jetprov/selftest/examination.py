"""Puts every assumption to a board, or to a recording of one."""

import inspect
from typing import Literal

from pydantic import BaseModel

from jetprov.board.reader import Reader
from jetprov.errors import JetprovError
from jetprov.findings import Finding
from jetprov.selftest.assumptions import ASSUMPTIONS, NeedsRoot, NotApplicable, Subject
from jetprov.survey.facts import gather
from jetprov.transport.link import Unreachable

# Begins the answer to a question that the jetprov which made a recording did not ask yet.
NOT_RECORDED = "the bundle has no answer to"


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
        message = f"this does not hold: {inspect.getdoc(ASSUMPTIONS[self.assumption])}"
        return [Finding(rule, "error", message, "Please report it, with the bundle.", evidence=self.detail)]


def examine(reader: Reader, is_root: bool) -> list[Check]:
    facts = gather(reader, is_root)
    if facts.jetson is None:
        raise JetprovError("this host is not a Jetson: it has no Tegra SoC", "Leave it out with --limit.")
    subject = Subject(reader, facts, facts.jetson, is_root)
    return [_check(name, subject) for name in ASSUMPTIONS]


def _check(name: str, subject: Subject) -> Check:
    try:
        return Check(assumption=name, status="holds", detail=ASSUMPTIONS[name](subject))
    except NotApplicable as reason:
        return Check(assumption=name, status="not_applicable", detail=str(reason))
    except NeedsRoot:
        return Check(assumption=name, status="not_checked", detail="it needs root; add -K")
    except Unreachable:
        raise
    except JetprovError as error:
        status = "not_checked" if NOT_RECORDED in error.message else "broken"
        return Check(assumption=name, status=status, detail=error.message)
