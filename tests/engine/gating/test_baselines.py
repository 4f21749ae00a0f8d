"""Baselines belong to the board, whichever controller measures."""

import pytest

from tests.driving import command_gate

pytestmark = pytest.mark.memory

BOARDS = ["agx-xavier-32.7.2"]
RECORD = "/var/lib/jetprov/records/baselines.json"
FPS = command_gate("cat /opt/app/fps", figure="([0-9]+)", max_regression="10%", higher_is_better=True)


@pytest.fixture(autouse=True)
def guarded(work):
    work.sh("printf 100 > /opt/app/fps")
    work.declare(jetson_gates=[FPS])


def release(work, fps, *flags):
    """Each release comes from a controller with no history."""
    playbook = work.playbook(f"- copy: {{dest: /opt/app/fps, content: '{fps}'}}")
    return work.apply(playbook, "--state-dir", work.folder / f"state-{fps}-{len(flags)}", *flags)


def test_slowdowns_do_not_add_up_over_controllers_with_no_history(work):
    release(work, 92).expect(0)
    host = release(work, 84).expect(1).host
    assert (host["status"], host["gates"][0]["limit"]) == ("rolled_back", 90)
    release(work, 83, "--accept-regression").expect(0)
    # This controller's own history still says 100.
    host = work.apply("--gates", "--state-dir", work.folder / "state-92-0").expect(0).host
    assert host["gates"][0]["limit"] == pytest.approx(83 * 0.9)
    assert "/opt/app/fps" not in work.sh(f"cat {RECORD}")


def test_only_apply_writes_on_the_board_and_it_carries_over_the_baseline_in_the_history(work):
    work.run("drift", "--gates")
    assert work.sh("ls /var/lib/jetprov", check=False) == ""
    work.sh("printf 92 > /opt/app/fps")
    work.apply("--gates").expect(0)
    assert release(work, 84).expect(1).host["gates"][0]["limit"] == 90


def test_a_damaged_record_is_never_a_pass_and_can_be_replaced(work):
    work.sh(f"mkdir -p $(dirname {RECORD}); echo nonsense > {RECORD}")
    (gate,) = work.apply("--gates").expect(1).host["gates"]
    assert gate["status"] == "not_measured"
    assert "baselines.json is damaged" in gate["message"]
    work.apply("--gates", "--accept-regression").expect(0)
    assert '"figures"' in work.sh(f"cat {RECORD}")
