"""A change that did not pass reaches no second board, whoever runs it and however often."""

import itertools
from collections import Counter

import pytest
import yaml

from tests.driving import command_gate
from tests.engine.guard.fleets import (
    RESTART,
    SETTING,
    elsewhere,
    gated,
    harmed,
    is_good,
    rules,
    touched,
    with_status,
    write,
)

BOARDS = ["agx-orin-35.4.1:3"]
SWAP = f"- {{name: swap, shell: 'echo bad > {SETTING}', args: {{creates: {SETTING}}}}}\n"


@pytest.fixture
def work(memory):
    return gated(memory)


def others(work, host):
    return ",".join(name for name in work.lab.hosts if name != host)


def test_a_change_without_an_undo_harms_one_board_however_often_it_is_applied(work):
    play = work.playbook(SWAP)
    for flags in ((), (), ("--resume",), elsewhere(work), ("--no-canary",)):
        work.apply(play, *flags).expect(1)
        assert len(harmed(work)) == 1
    (canary,) = harmed(work)
    assert work.apply(play, "-l", others(work, canary)).expect(1).hosts.popitem()[1]["held"] == "rejected"
    for command, code in (("drift", 3), ("audit", 3), ("plan", 0)):
        assert "harmed-by-change" in rules(work.run(command, play, "-l", canary).expect(code).host)

    work.lab[canary].write(SETTING, "repaired")
    assert work.apply(play).expect(1).statuses[canary] == "ok"
    assert harmed(work) == []
    work.run("drift", play, "-l", canary).expect(0)


def test_harmed_boards_of_two_kinds_do_not_wait_for_each_others_followers(start_memory):
    work = gated(start_memory("nano-32.7.4:2", "agx-orin-35.4.1:2"))
    for host in work.lab.hosts[::2]:
        work.apply(work.playbook(SWAP), "-l", host).expect(1)
    work.apply(work.playbook(write("x", "/opt/app/first") + SWAP)).expect(1)
    assert harmed(work) == work.lab.hosts[::2]


def test_a_rejected_change_is_named_and_never_deployed_again(work):
    play = work.playbook(write("good", "/opt/app/first") + write())
    work.apply(play).expect(1)
    requests = touched(work, "/opt/app/first")
    for board in work.lab:
        board.requests.clear()
    for host in work.plan(play, *elsewhere(work)).expect(0).hosts.values():
        assert [task["rejected"] for task in host["tasks"]] == [False, True]
    for host in work.run("drift", play, "--fix").expect(3).hosts.values():
        assert not any(one["fixable"] for one in host["differences"])
        assert f"was rejected on {requests[0]}" in host["differences"][1]["message"]
    assert "--retry-rejected" in work.apply(play).expect(1).hosts[requests[0]]["remedy"]
    assert touched(work, "/opt/app/first") == []


@pytest.mark.parametrize("what", ["content", "variable", "gate", "earlier task"])
def test_a_rejection_ends_when_the_content_or_the_gate_changes(work, what):
    gates = [command_gate("healthy")]
    work.declare(jetson_gates=gates, word="bad")
    tasks = write("{{ word }} {{ inventory_hostname }} {{ ansible_date_time.epoch }}")
    if what == "earlier task":
        gated(work, lambda board: is_good(board) or board.read("/opt/app/first") == "tolerant")
        work.declare(jetson_gates=gates, word="bad")
        tasks = write("strict", "/opt/app/first") + write()
    work.apply(work.playbook(tasks)).expect(1)
    work.apply(work.playbook(tasks)).expect(1)
    assert len(touched(work)) == 1
    match what:
        case "content":
            tasks = write("good")
        case "variable":
            work.declare(jetson_gates=gates, word="good")
        case "gate":
            work.declare(jetson_gates=[command_gate("true")], word="bad")
        case _:
            tasks = tasks.replace("strict", "tolerant")
    assert set(work.apply(work.playbook(tasks)).expect(0).statuses.values()) == {"changed"}


def test_a_change_that_was_blamed_with_another_is_cleared_by_the_corrected_run(work):
    work.declare(jetson_gates=[command_gate("healthy")], jetson_gates_when="end")
    tasks = write("x", "/opt/app/bystander") + "- command: 'true'\n" + write()
    work.apply(work.playbook(tasks)).expect(1)
    work.apply(work.playbook(tasks.replace("bad", "good"))).expect(0)


def test_a_retry_goes_to_the_same_canary_or_to_the_one_that_is_named(work):
    play = work.playbook(write())
    work.apply(play).expect(1)
    (canary,) = touched(work)
    work.apply(play, "--retry-rejected").expect(1)
    work.apply(play, "--retry-rejected", "-l", others(work, canary)).expect(1)
    assert touched(work) == [canary]

    gated(work, lambda board: True)
    second = others(work, canary).split(",")[0]
    work.apply(play, "--retry-rejected", "--canary", second, "-l", second).expect(0)
    work.apply(play, *elsewhere(work)).expect(0)
    assert len(harmed(work)) == 3


def test_a_rejection_outlives_a_reflash_of_its_canary(work):
    play = work.playbook(write())
    work.apply(play).expect(1)
    (canary,) = touched(work)
    work.lab[canary].remove("/var/lib/jetprov")
    work.apply(play).expect(1)
    assert touched(work) == [canary]


def test_every_record_is_read_before_the_first_batch(work):
    last = work.lab.hosts[-1]
    work.apply(work.playbook(write()), "-l", last).expect(1)
    work.apply(work.playbook(write(), head="serial: 1"), "-f", "1", *elsewhere(work)).expect(1)
    assert touched(work) == [last]


def test_a_failure_that_does_not_repeat_rejects_nothing(work):
    answers = iter([True, False])
    gated(work, lambda board: next(answers, True))
    result = work.apply(work.playbook(write("good"))).expect(0)
    assert sum("gate-unsteady" in rules(host) for host in result.hosts.values()) == 1


@pytest.mark.parametrize("said", ["false", "ran.rc == 7"])
def test_a_command_that_says_that_it_changed_nothing_is_measured_once(work, said):
    task = f"- {{shell: 'echo WORD > {SETTING}', register: ran, changed_when: {said}}}"
    for _ in range(2):
        work.apply(work.playbook(task.replace("WORD", "bad"))).expect(1)
        assert len(harmed(work)) == 1
    harmless = work.playbook(task.replace("WORD", "good"))
    work.apply(harmless).expect(0)
    assert not any(host["checks"] for host in work.apply(harmless).expect(0).hosts.values())


def test_boards_whose_commands_change_nothing_release_nobody(start_memory):
    work = gated(start_memory("nano-32.7.4:8"))
    for number, board in enumerate(work.lab):
        board.program("update", lambda board, late=number >= 5: late and board.write(SETTING, "bad") is None)
    play = work.playbook("- {command: update, register: ran, changed_when: ran.rc == 0, failed_when: false}")
    work.apply(play).expect(1)
    assert len(harmed(work)) == 1


def test_a_gate_that_never_passes_lets_one_board_change(work):
    work.declare(jetson_gates=[command_gate("helthy")])
    for _ in range(2):
        work.apply(work.playbook(write("good"))).expect(1)
        assert len(touched(work)) == 1
    gated(work)
    work.apply(work.playbook(write("good"))).expect(0)


def test_a_first_install_passes_a_wait_although_its_gate_cannot_run_yet(work):
    work.declare(jetson_gates=[command_gate("/opt/app/check")])
    tasks = write("good") + "- {debug: , run_once: true}\n"
    tasks += "- copy: {dest: /opt/app/check, content: \"#!/bin/sh\\n\", mode: '0755'}"
    work.apply(work.playbook(tasks)).expect(0)


def test_each_content_has_a_canary_of_its_own(start_memory):
    work = gated(start_memory("nano-32.7.4:5"))
    for number, host in enumerate(work.lab.hosts):
        work.write(word := "bad" if number > 1 else "good", word)
        work.declare(host, source=word)
    play = work.playbook(f"- copy: {{src: '{{{{ source }}}}', dest: {SETTING}}}")
    work.apply(play, "--canary", work.lab.hosts[0]).expect(1)
    assert len(set(touched(work)) & set(work.lab.hosts[2:])) == 1


def test_a_task_that_the_canary_skipped_needs_another(start_memory):
    work = gated(start_memory("nano-32.7.4:4"))
    first = work.lab.hosts[0]
    tasks = write("x", "/opt/app/all") + write(more=f", when: inventory_hostname != '{first}'")
    work.apply(work.playbook(tasks), "--canary", first).expect(1)
    assert len(touched(work)) == 1


def test_no_board_keeps_a_file_whose_handler_breaks_a_gate_after_a_wait(work):
    gated(work, lambda board: board.read("/opt/app/live") != "bad")
    for board in work.lab:
        board.write(SETTING, "good")
    tasks = write(more=", notify: load") + "- {debug: , run_once: true}"
    result = work.apply(work.playbook(tasks, f"- {{name: load, command: cp {SETTING} /opt/app/live}}"))
    assert set(result.expect(1).statuses.values()) == {"rolled_back"}
    assert (len(touched(work)), harmed(work)) == (3, [])


def test_a_wait_in_the_middle_of_a_bad_change_lets_nobody_follow(work):
    block = "- one_change: true\n  block:\n    " + write() + "    - {debug: , run_once: true}\n"
    work.apply(work.playbook(block)).expect(1)
    assert (len(touched(work)), harmed(work)) == (1, [])
    work.apply(work.playbook(block.replace("bad", "good"))).expect(0)


def test_a_delegated_change_is_guarded_on_each_delegate(work):
    more = ", delegate_to: '{{ item }}', loop: '{{ groups.all }}', run_once: true, ignore_errors: true"
    for _ in range(2):
        work.apply(work.playbook(write(more=more))).expect(1)
        assert (len(touched(work)), harmed(work)) == (1, [])
    work.apply(work.playbook(write("good", more=more))).expect(0)
    assert {board.read(SETTING) for board in work.lab} == {"good"}
    work.run("rollback").expect(0)
    assert {board.read(SETTING) for board in work.lab} == {None}


def test_boards_that_passed_with_a_rejected_change_are_named_with_the_way_back(work):
    first, second, _ = work.lab.hosts
    gated(work, lambda board: board.name == first or is_good(board))
    run = work.apply(work.playbook(write()), "-l", first).expect(0).report["run_id"]
    hosts = work.apply(work.playbook(write()), "--canary", second).expect(1).hosts
    (finding,) = [one for one in hosts[first]["findings"] if one["rule"] == "holds-rejected-change"]
    assert finding["remedy"].endswith(f"--run {run} -l {first}")


def test_a_change_that_waits_for_a_boot_is_measured_after_it(work):
    gated(work, lambda board: board.boots == 1 or is_good(board))
    play = work.playbook(write() + "- reboot:")
    for _ in range(2):
        assert Counter(work.apply(play).expect(3).statuses.values()) == {
            "reboot_pending": 1,
            "not_attempted": 2,
        }
    (canary,) = touched(work)
    work.lab.reboot(canary)
    assert "unmeasured-change" in rules(work.run("drift", play, "-l", canary).expect(3).host)
    assert (
        "gate 'app' failed after 'write'" in with_status(work.apply(play).expect(1), "rolled_back")["message"]
    )
    assert (touched(work), harmed(work)) == ([canary], [])


def test_a_change_that_has_passed_after_a_boot_may_be_staged_on_the_rest(work):
    play = work.playbook(write("good", more=", notify: boot"), "- {name: boot, reboot: }")
    work.apply(play).expect(3)
    work.lab.reboot(touched(work)[0])
    assert Counter(work.apply(play).expect(3).statuses.values()) == {"ok": 1, "reboot_pending": 2}


def test_a_canary_that_is_lost_holds_its_kind_until_it_is_measured(work):
    play = work.playbook(write())
    first = work.lab[0]
    first.at_request(
        lambda request: request["verb"] == "applied", lambda _: work.lab.fault(first.name, "cut-link")
    )
    work.apply(play, "--canary", first.name).expect(4)
    work.apply(play).expect(4)
    work.lab.fault(first.name, "clear")
    assert "unmeasured-change" in rules(work.run("drift", play, "-l", first.name).expect(3).host)
    work.apply(play, *elsewhere(work)).expect(1)
    assert (touched(work), harmed(work)) == ([first.name], [])


def test_a_handler_from_an_earlier_run_blames_that_runs_change(work):
    gated(work, lambda board: board.read("/opt/app/live") != "bad")
    work.board.write(SETTING, "good")
    tasks, handler = write(more=", notify: load"), f"- {{name: load, command: cp {SETTING} /opt/app/live}}"
    work.apply(work.playbook(tasks + "- fail:", handler), "-l", work.board.name).expect(1)
    result = work.apply(work.playbook(tasks, handler)).expect(1)
    assert result.statuses[work.board.name] == "rolled_back"
    assert (touched(work), work.board.files("/opt/app")) == (
        [work.board.name],
        {"live": "good", "setting": "good"},
    )


@pytest.mark.parametrize("fault", ["lost-link", "killed-agent", "killed-controller", "power-loss"])
def test_an_interrupted_undo_is_finished(work, fault):
    play = work.playbook(write("x", "/opt/app/first") + write())
    work.board.fault_at(lambda request: request["verb"] == "replay", fault)
    work.apply(play, "-l", work.board.name)
    assert work.board.exists("/opt/app/first")
    work.apply(play).expect(1)
    assert (touched(work), work.board.files("/opt/app")) == ([work.board.name], {})


def test_a_failed_handler_takes_its_file_along_and_stops_at_one_board(memory):
    for board in memory.lab:
        board.service("app")
    play = memory.playbook(
        write(more=", notify: restart"), f"- {{name: restart, shell: '! grep bad {SETTING}'}}"
    )
    for _ in range(2):
        memory.apply(play).expect(1)
        assert (len(touched(memory)), harmed(memory)) == (1, [])
    memory.apply(memory.playbook(write(more=", notify: restart"), RESTART)).expect(0)


def test_a_rollback_that_breaks_a_gate_stops_at_one_board(work):
    for board in work.lab:
        board.write(SETTING, "bad")
    work.apply(work.playbook(write("good"))).expect(0)
    for _ in range(2):
        assert work.run("rollback").code == 1
        assert len(harmed(work)) == 1
    work.run("rollback", "--force").expect(1)
    assert len(harmed(work)) == 3


def test_a_rollback_takes_an_unmeasured_change_off_the_record(work):
    work.apply(work.playbook(write() + "- reboot:"), "--skip-gate", "app").expect(3)
    work.run("rollback").expect(0)
    work.run("drift").expect(0)


def test_a_background_job_is_measured_when_it_ends(work):
    """It does its harm only when jetprov has looked for its end three times."""
    for board in work.lab:
        looks = itertools.count()

        def let_it_end(_login, board=board):
            board.run(
                ["sh", "-c", "touch /opt/app/go; until test -e /root/.local/state/*/*/*/rc; do :; done"]
            )

        board.at_request(
            lambda one, looks=looks: one.get("path", "").endswith("/rc") and next(looks) > 2, let_it_end
        )
    job = f"- {{shell: 'until test -e /opt/app/go; do :; done; echo bad > {SETTING}', async: 60, poll: 0}}"
    host = with_status(work.apply(work.playbook(job)).expect(1), "failed")
    assert "gate 'app' failed after" in host["message"]
    assert len(harmed(work)) == 1


@pytest.mark.parametrize("gates", [[], [command_gate("healthy", timeout=99)]], ids=["none", "other"])
def test_a_group_with_other_gates_is_spared_a_rejected_change_too(work, gates):
    first, *rest = work.lab.hosts
    inventory = yaml.safe_load(work.inventory.read_text())
    inventory["all"]["children"] = {"depot": {"hosts": dict.fromkeys(rest)}}
    work.write("inventory.yml", yaml.safe_dump(inventory))
    work.write("group_vars/depot.yml", yaml.safe_dump({"jetson_gates": gates}))
    play = work.playbook(write())
    work.apply(play, "--canary", first).expect(1)
    work.apply(play).expect(1)
    assert touched(work) == [first]


def test_a_corrected_gate_releases_the_other_groups_from_a_change_that_had_to_stay(work):
    first = work.lab.hosts[0]
    inventory = yaml.safe_load(work.inventory.read_text())
    inventory["all"]["children"] = {"pilots": {"hosts": {first: None}}}
    work.write("inventory.yml", yaml.safe_dump(inventory))
    play = work.playbook(SWAP)
    work.apply(play, "--canary", first).expect(1)
    work.declare(jetson_gates=[command_gate("true")])
    work.apply(play).expect(0)
