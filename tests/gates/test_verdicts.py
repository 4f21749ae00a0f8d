"""From measurements to verdicts, with no board."""

from unittest.mock import Mock

import pytest

from jetprov.engine.gating.monitor import GateMonitor, Regression
from jetprov.engine.stop import BoardStops
from jetprov.errors import JetprovError
from jetprov.facts.onboard import tensorrt_api
from jetprov.gates import profile_switch
from jetprov.gates._probe_context import ProbeContext
from jetprov.gates.command import CommandGate
from jetprov.gates.contract import Measurement
from jetprov.gates.dla_active import DlaActive
from jetprov.gates.resources import Resources
from jetprov.gates.util.tensorrt_api import Switches
from jetprov.gates.util.thresholds import repeat
from jetprov.history.baselines import Key, load_baseline


def made(kind, name="app", **arguments):
    return kind(kind.Arguments.model_validate({"name": name, "type": kind.name, **arguments}))


def scripted(*statuses, **arguments):
    gate = made(CommandGate, cmd="true", **arguments)
    gate.probe = Mock(side_effect=[Measurement(status) for status in statuses])
    return gate


def keeper_of(*gates, pause=None):
    board, project, pause = Mock(), Mock(), pause or Mock()
    pause.resumed_at, project.options.mode.inspects = None, False
    board.writer.outside_window.return_value = ""
    board.report.gates, project.options.skip_gates = [], ()
    keeper = GateMonitor(board, pause, project)
    keeper.watch({gate.arguments.name: gate for gate in gates}, after_each_change=True)
    keeper.before_change()
    return keeper


def change(keeper, name):
    keeper.note_change(name)
    keeper.judge()


def test_a_gate_that_went_unmeasured_blames_every_change_since_it_passed():
    keeper = keeper_of(scripted("passed", "passed", "not_measured", "failed", "failed", optional=True))
    change(keeper, "a")
    change(keeper, "b")
    with pytest.raises(Regression, match="failed after 'b' or 'c':"):
        change(keeper, "c")


def test_a_gate_that_was_not_measured_at_first_did_not_fail_before():
    keeper = keeper_of(scripted("not_measured", "failed", optional=True))
    change(keeper, "a")
    with pytest.raises(BoardStops, match="could not be measured before"):
        keeper.finish()


def test_nothing_is_measured_beside_a_workload_that_would_not_stop():
    pause = Mock()
    pause.stop.side_effect = [None, JetprovError("it refuses"), JetprovError("it refuses")]
    keeper = keeper_of(scripted("passed", "failed", name="speed", pause_services=["camera"]), pause=pause)
    with pytest.raises(
        Regression, match=r"'speed' could no longer .*the workload could not be paused"
    ) as raised:
        change(keeper, "a")
    assert not raised.value.is_certain


BAND = made(CommandGate, cmd="true", figure="(.)", min=10, max=20)
HEALTH = made(Resources, min_free_mib=500, max_temperature=60)
ON_DLA = made(DlaActive, engine="/e", max_gpu_layers=0)


def figures(**values):
    return {"figures": values}


@pytest.mark.parametrize(
    ("gate", "before", "after", "is_worse"),
    [
        (BAND, figures(figure=40), figures(figure=25), False),
        (BAND, figures(figure=25), figures(figure=40), True),
        (BAND, figures(figure=8), figures(figure=4), True),
        (BAND, figures(figure=8), {}, True),
        (BAND, {}, figures(figure=8), False),
        (HEALTH, figures(free_mib=4000, temperature_c=70), figures(free_mib=3000, temperature_c=70), False),
        (HEALTH, figures(free_mib=4000, temperature_c=70), figures(free_mib=300, temperature_c=70), True),
        (ON_DLA, {}, {"gpu_layers": ["a"]}, False),
        (ON_DLA, {"gpu_layers": ["a"]}, {"gpu_layers": ["a", "b"]}, True),
    ],
)
def test_what_is_worse_between_two_failures(gate, before, after, is_worse):
    assert gate.got_worse(*(Measurement("failed", details=one) for one in (before, after))) == is_worse


def test_no_repeat_is_begun_that_would_run_out_of_time():
    bench = ProbeContext(Mock(), None, timeout=300)

    def take(number):
        bench.timeout -= 70
        return {"ms": 100 + number}

    assert len(repeat(bench, take, [], ["ms"], most=7)) == 3


def test_a_slow_switch_to_one_profile_is_not_hidden_by_the_other(monkeypatch):
    """Switching from profile 1 to 0 takes 90 ms, and the enqueue under profile 1 takes 20."""
    clock, chosen = [0.0], [0]

    def switch(profile, stream):
        clock[0] += 0.09 if (chosen[0], profile) == (1, 0) else 0
        chosen[0] = profile
        return True

    def enqueue(profile):
        clock[0] += 0.02 if profile else 0.001

    tensorrt = Mock()
    tensorrt.load().num_optimization_profiles = 2
    tensorrt.load().create_execution_context().set_optimization_profile_async = switch
    monkeypatch.setattr(tensorrt_api, "time", Mock(perf_counter=lambda: clock[0]))
    monkeypatch.setattr(tensorrt_api, "Cuda", Mock())
    monkeypatch.setattr(tensorrt_api, "ByIndex", lambda *_: Mock(enqueue=enqueue))
    answer = Switches(**tensorrt_api.switches(tensorrt, {"engine": "/e", "iterations": 15}))
    monkeypatch.setattr(profile_switch, "time_switches", lambda *_: answer)
    monkeypatch.setattr(profile_switch, "installed_release", lambda *_: (8, 5, 2))
    monkeypatch.setattr(profile_switch, "ThermalSurvey", Mock())
    monkeypatch.setattr(profile_switch, "under_conditions", lambda taken, *_, **__: taken)
    gate = made(profile_switch.ProfileSwitch, engine="/e", max_ms=10, max_enqueue_ms=10)
    assert gate.measure(Mock(), None).message == "switch_ms is 90 (at most 10); enqueue_ms is 20 (at most 10)"


def test_a_state_folder_that_cannot_be_searched_is_told(tmp_path):
    with pytest.raises(JetprovError, match="cannot use"):
        load_baseline(tmp_path / ("x" * 300), Key("host", "gate", "subject"))
