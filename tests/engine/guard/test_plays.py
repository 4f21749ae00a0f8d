"""The promise holds for playbooks with several plays, and for the next playbook."""

import pytest
import yaml

from tests.driving import command_gate
from tests.engine.guard.fleets import SETTING, gated, harmed, is_good, rules, touched, with_service, write

BOARDS = ["agx-orin-35.4.1:3"]
SWAP = f"- {{name: swap, shell: 'echo bad > {SETTING}', args: {{creates: {SETTING}}}}}\n"
LOAD = f"- {{name: load, command: cp {SETTING} /opt/app/live}}"
IDLE = "- debug:"
OWN_GATE = {"gates": [command_gate("healthy")]}


def plays(work, *each, name="site.yml", **last):
    """One play for each text of tasks. `last` holds more keywords for the last."""
    written = [{"hosts": "all", "become": True, "tasks": yaml.safe_load(tasks)} for tasks in each]
    written[-1] |= last
    return work.write(name, yaml.safe_dump(written))


def without_shared_gates(work, healthy=is_good):
    gated(work, healthy).declare()
    return work


def test_a_harmed_board_must_pass_the_gate_of_a_later_play(memory):
    work = without_shared_gates(memory)
    site = plays(work, IDLE, SWAP, **OWN_GATE)
    work.apply(site).expect(1)
    (canary,) = harmed(work)
    work.apply(site, "-l", canary).expect(1)
    work.run("drift", site, "-l", canary).expect(3)
    work.apply(plays(work, IDLE, write("good"), **OWN_GATE)).expect(0)


@pytest.mark.parametrize(("word", "code", "reached"), [("bad", 1, 1), ("good", 3, 3)])
def test_a_staged_change_is_measured_by_the_gate_that_it_was_made_under(memory, word, code, reached):
    work = without_shared_gates(memory, lambda board: board.boots == 1 or is_good(board))
    site = plays(work, IDLE, write(word) + "- reboot:", **OWN_GATE)
    work.apply(site).expect(3)
    work.lab.reboot(*touched(work))
    assert (
        "site.yml" in work.apply(plays(work, IDLE, name="other.yml"), "-l", *touched(work)).expect(1).stdout
    )
    work.apply(site).expect(code)
    assert len(touched(work)) == reached


def test_a_gate_that_its_own_playbook_has_dropped_holds_nobody(memory):
    work = without_shared_gates(memory)
    work.apply(plays(work, write("good"), gates=[command_gate("helthy")])).expect(1)
    work.apply(plays(work, write("good"))).expect(0)


@pytest.mark.parametrize("order", [(IDLE, SWAP), (SWAP, IDLE)], ids=["last", "first"])
def test_a_retry_stays_with_its_canary_in_any_play(memory, order):
    site = plays(gated(memory), *order)
    memory.apply(site).expect(1)
    memory.apply(site, "--retry-rejected").expect(1)
    assert len(harmed(memory)) == 1


def test_a_restart_that_failed_is_tried_again_when_an_earlier_play_has_changed(memory):
    work, restart = with_service(memory, crashes_after=2), "- systemd: {name: app, state: restarted}"
    hosts = work.apply(plays(work, write(), restart)).expect(1).hosts
    assert [name for name, host in hosts.items() if "holds-rejected-change" in rules(host)] == harmed(work)
    starts = [board.systemd.unit("app").starts for board in work.lab]
    for _ in range(2):
        work.apply(plays(work, write(), restart)).expect(1)
    assert [board.systemd.unit("app").starts for board in work.lab] == starts
    work.apply(plays(work, write("good"), restart)).expect(0)


def test_a_canary_that_ends_before_its_handler_has_not_passed_with_the_file(memory):
    work = gated(memory, lambda board: board.read("/opt/app/live") != "bad")
    first = work.board.name
    work.board.write(SETTING, "good")
    tasks = write(more=", notify: load")
    work.apply(work.playbook(tasks + "- meta: end_host", LOAD), "-l", first)
    work.apply(work.playbook(tasks, LOAD)).expect(1)
    assert (touched(work), harmed(work)) == ([first], [])


@pytest.mark.parametrize("head", ["", "serial: 1"])
def test_an_included_change_is_remembered(memory, head):
    gated(memory).write("part.yml", write("{{ item }}"))
    for word, code in (("bad", 1), ("bad", 1), ("good", 0)):
        play = memory.playbook(f"- {{include_tasks: part.yml, loop: [{word}]}}", head=head)
        memory.apply(play).expect(code)
        assert (len(touched(memory)), harmed(memory)) == (1 if code else 3, [])


def test_handlers_that_a_host_always_ends_before_hold_nobody(memory):
    play = gated(memory).playbook(write("good", more=", notify: load") + "- meta: end_host", LOAD)
    memory.apply(play, "-l", memory.board.name).expect(0)
    memory.apply(play).expect(0)
    memory.apply(play).expect(0)
    memory.run("drift", play).expect(0)


def test_a_handler_that_a_later_play_owes_still_blames_its_file(memory):
    work = gated(memory, lambda board: board.read("/opt/app/live") != "bad")
    work.board.write(SETTING, "good")
    tasks, handlers = write(more=", notify: load"), yaml.safe_load(LOAD)
    work.apply(plays(work, IDLE, tasks + "- fail:", handlers=handlers), "-l", work.board.name).expect(1)
    work.apply(plays(work, IDLE, tasks, handlers=handlers)).expect(1)
    assert (touched(work), harmed(work)) == ([work.board.name], [])
