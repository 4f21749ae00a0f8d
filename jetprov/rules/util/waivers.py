"""Findings that someone has accepted, for a reason and until a date."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field

from jetprov.errors import InputError, Origin, did_you_mean
from jetprov.findings import Finding
from jetprov.parsing.arguments import Arguments, Word, validate
from jetprov.parsing.error_collector import Mistakes, expect_mapping

# What modules and the engine remark on a playbook's tasks. They are no rules, and can be waived all the same.
REMARKS = (
    "ansible-warning",
    "bsp-downgrade",
    "bsp-replaces-changed-files",
    "cache-empty",
    "cache-entry-damaged",
    "cache-format-unknown",
    "cache-unchecked",
    "cron-file-ignored",
    "docker-data-copied",
    "engine-gpu-fallback",
    "engine-not-verified",
    "engine-precision-from-model",
    "gpu-code-for-others",
    "library-missing",
    "library-name",
    "library-processor",
    "library-symbol-version",
    "library-unreadable",
    "may-lock-out",
    "mount-blocks-boot",
    "not-asked",
    "password-not-hashed",
    "power-conf-stray",
    "secret-in-arguments",
    "unfinished-run",
)


def _day(value: object) -> date:
    """Not pydantic's own reading, which takes any number for a Unix time."""
    if day := re.fullmatch(r"(\d{4})-(\d\d)-(\d\d)", str(value).strip()):
        return date(*map(int, day.groups()))
    raise ValueError("a date is written as 2027-03-31")


def _said(text: str) -> str:
    if not text.strip():
        raise ValueError("it must not be empty")
    return text.strip()


def _rule_id(text: str) -> str:
    return _said(text).lower().replace("_", "-")


class Waiver(Arguments):
    rule: Annotated[Word, AfterValidator(_rule_id)]
    reason: Annotated[Word, AfterValidator(_said)]
    # The last day on which it holds.
    expires: Annotated[date, BeforeValidator(_day)] = Field(
        validation_alias=AliasChoices("expires", "expiry", "until")
    )
    subject: Word | None = None

    def covers(self, finding: Finding) -> bool:
        if _rule_id(finding.rule) != self.rule:
            return False
        wanted, subject = "*" if self.subject is None else self.subject.strip(), finding.subject
        # In a path, letter case tells two files apart.
        if not subject.startswith("/"):
            wanted, subject = wanted.lower(), subject.lower()
        return subject == wanted or fnmatchcase(subject, wanted)


def parse_waivers(declared: object, what: str, origin: Origin | None, rules: Iterable[str]) -> list[Waiver]:
    known, waivers, mistakes = {*map(_rule_id, rules), *REMARKS}, [], Mistakes()
    for entry in declared if isinstance(declared, list) else [declared] if declared else []:
        with mistakes.collect():
            fields = expect_mapping(entry, f"each of {what}", origin)
            waiver = validate(Waiver, fields, origin=origin, what="waiver")
            if waiver.rule not in known:
                problem = f"there is no rule '{waiver.rule}' to waive"
                raise InputError(
                    problem, fields.value_origin("rule") or origin, did_you_mean(waiver.rule, known)
                )
            waivers.append(waiver)
    mistakes.raise_any()
    return waivers


def waive(findings: Iterable[Finding], waivers: Sequence[Waiver], today: date) -> Iterator[Finding]:
    for finding in findings:
        latest = _latest(finding, waivers)
        holds = latest and today <= latest.expires
        yield (
            replace(finding, waived=f"{latest.reason} (until {latest.expires})")
            if latest and holds
            else finding
        )


def lapsed(findings: Iterable[Finding], waivers: Sequence[Waiver], today: date) -> list[Waiver]:
    """Those that would still cover a finding, had they not expired."""
    latest = (_latest(finding, waivers) for finding in findings)
    return list(dict.fromkeys(waiver for waiver in latest if waiver and waiver.expires < today))


def _latest(finding: Finding, waivers: Sequence[Waiver]) -> Waiver | None:
    return max((one for one in waivers if one.covers(finding)), key=lambda one: one.expires, default=None)
