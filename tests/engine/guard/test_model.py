"""The model of the promise holds, and it notices when a rule is taken out of the engine."""

import pytest
from hypothesis import HealthCheck, Phase, given, settings

from jetprov.engine.gating.checks import Checks
from jetprov.engine.guard import delegated, ending, take_over
from jetprov.engine.guard.change_guard import ChangeGuard
from jetprov.engine.guard.judge import Judge
from jetprov.engine.play import runner
from jetprov.engine.rollout.canaries import Rollout
from jetprov.engine.rollout.memory import Memory
from jetprov.engine.undo.change_log import ChangeLog
from tests.engine.guard.model import CASES, Action, Case, check

_SEEDED = settings(phases=[Phase.generate], suppress_health_check=list(HealthCheck))
_REAL_UNDO = ChangeLog.undo
THREE = ("nano-32.7.4:3",)
TWICE = (Action("apply", "a"), Action("apply", "b"))


@settings(_SEEDED, max_examples=8)
@given(CASES)
def test_the_promise_holds(memory_lab, case):
    check(case, memory_lab)


@pytest.mark.long
@settings(_SEEDED, max_examples=30)
@given(CASES)
def test_the_promise_holds_in_more_cases(memory_lab, case):
    check(case, memory_lab)


def _unguarded(place, _shared, *rest):
    return delegated.converge_on(place, None, *rest)


def _overwriting(log, units, **options):
    return _REAL_UNDO(log, units, **options | {"overwrite": "everything"})


BROKEN = {
    "one guard": (runner, "converge_on", _unguarded, Case(THREE, "delegated", TWICE)),
    "built-in checks": (Checks, "failures", lambda *_, **__: {}, Case(THREE, "crash loop", TWICE)),
    "whatever ran": (ChangeGuard, "_is_believed", lambda *_: True, Case(THREE, "silent command", TWICE)),
    "a canary first": (Rollout, "_blockers", lambda *_: (), Case(THREE, "command", TWICE)),
    "a wait measures": (
        Judge,
        "settle",
        lambda judge, is_last_task: judge.measure() if is_last_task else judge.tell_rollout(""),
        Case(THREE, "file", TWICE, after=("run once",), gates_when="end"),
    ),
    "memory": (
        Memory,
        "marks_on",
        lambda *_: [],
        Case(THREE, "file", (Action("one fork", "a"), Action("second first", "b"))),
    ),
    "harm is reported": (ending, "_finish", lambda *_, **__: None, Case(THREE, "lockout", TWICE)),
    "foreign data": (ChangeLog, "undo", _overwriting, Case(THREE, "file", TWICE, before=("data",))),
    "good changes go on": (take_over, "is_needed", lambda _: False, Case(THREE, "command", TWICE)),
}


@pytest.mark.long
@pytest.mark.parametrize("rule", BROKEN)
def test_the_model_fails_without_a_rule(memory_lab, monkeypatch, rule):
    owner, name, replacement, case = BROKEN[rule]
    check(case, memory_lab)
    monkeypatch.setattr(owner, name, replacement)
    with pytest.raises(AssertionError):
        check(case, memory_lab)
