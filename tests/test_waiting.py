"""`--wait-online`, on boards that come and go."""

import random

import pytest

from jetprov import waiting
from tests.driving import command_gate

BOARDS = ["agx-orin-35.4.1:6"]
WAIT = ("--wait-online", "5m")


@pytest.fixture
def between_tries(monkeypatch):
    """Takes what is to happen in each pause, which then takes no time."""

    def arrange(*events):
        left, now = list(events), [0]

        class Clock:
            @staticmethod
            def monotonic():
                return now[0]

            @staticmethod
            def sleep(seconds):
                now[0] += seconds
                pauses.append(seconds)
                if left:
                    left.pop(0)()

        monkeypatch.setattr(waiting, "time", Clock)
        return (pauses := [])

    return arrange


def online(work, *numbers):
    def switch():
        for number, board in enumerate(work.lab):
            board.is_reachable = number in numbers

    return switch


def play_with(work, content):
    work.declare(jetson_gates=[command_gate("! grep -s bad /opt/app/conf")])
    return work.playbook(f"- {{name: Configure, copy: {{dest: /opt/app/conf, content: {content}}}}}")


def touched(work):
    return [
        any(one.get("path") == "/opt/app/conf" and one["verb"] == "write" for one in board.requests)
        for board in work.lab
    ]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("content", ["good", "bad"])
def test_boards_that_come_and_go_all_converge_and_a_bad_change_reaches_one(
    memory, between_tries, seed, content
):
    chance = random.Random(seed)
    first, *later = [online(memory, *chance.sample(range(6), 2)) for _ in range(6)]
    first()
    between_tries(*later, online(memory, *range(6)))
    play = play_with(memory, content)
    result = memory.apply(play, *WAIT).expect(0 if content == "good" else 1)
    if content == "bad":
        # The halt has ended the wait, and somebody starts it again.
        assert result.report["halted"]
        result = memory.apply(play, *WAIT, "--resume").expect(1)
        assert "unreachable" not in result.statuses.values()
    assert sum(touched(memory)) == (6 if content == "good" else 1)
    assert [board.files("/opt/app") for board in memory.lab] == [
        {"conf": "good"} if content == "good" else {}
    ] * 6
    assert "waiting for agx-orin-35.4.1-" in result.stderr


def test_the_others_wait_for_a_canary_that_was_lost_in_its_change(memory, between_tries):
    canary = memory.lab[0]

    def come_back():
        assert touched(memory) == [True] + [False] * 5
        canary.is_reachable = True

    canary.fault_at(lambda one: one["verb"] == "write" and one["path"] == "/opt/app/conf", "lost-link")
    between_tries(come_back)
    result = memory.apply(play_with(memory, "good"), *WAIT, "--canary", memory.lab.hosts[0]).expect(0)
    assert [board.read("/opt/app/conf") for board in memory.lab] == ["good"] * 6
    assert len(result.report["merged_runs"]) == 2


def test_nobody_is_awaited_behind_a_chosen_canary_that_failed(memory, between_tries):
    online(memory, 0)()
    pauses = between_tries(online(memory, *range(6)))
    memory.apply(memory.playbook("- fail:"), *WAIT, "--canary", memory.lab.hosts[0]).expect(1)
    assert pauses == []


def test_the_wait_backs_off_and_ends_on_time_and_resume_takes_the_rest(memory, between_tries):
    online(memory, 0, 1, 2, 3, 4)()
    pauses, play = between_tries(), play_with(memory, "good")
    result = memory.apply(play, "--wait-online", "2m").expect(4)
    assert pauses == [1, 2, 4, 8, 16, 30, 30, 29]
    assert list(result.statuses.values()) == ["changed"] * 5 + ["unreachable"]
    between_tries(online(memory, 5))
    assert memory.apply(play, "--resume", *WAIT).expect(0).statuses == {memory.lab.hosts[5]: "changed"}


def test_ctrl_c_while_waiting_still_gives_the_report(memory, between_tries):
    def interrupt():
        raise KeyboardInterrupt

    online(memory, 0)()
    between_tries(interrupt)
    result = memory.apply(play_with(memory, "good"), *WAIT).expect(1)
    assert (result.report["interrupted"], result.statuses[memory.lab.hosts[0]]) == (True, "changed")


def test_failures_add_up_to_a_halt_that_ends_the_wait(memory, between_tries):
    online(memory, 0)()
    pauses = between_tries(online(memory, 1), online(memory, 2))
    result = memory.apply(memory.playbook("- fail:"), *WAIT, "--max-failures", 1).expect(1)
    assert "--max-failures" in result.report["halted"]
    assert (list(result.statuses.values()), len(pauses)) == (["failed"] * 2 + ["unreachable"] * 4, 1)


@pytest.mark.parametrize("command", ["drift", "audit"])
def test_an_inspection_waits_too(memory, between_tries, command):
    online(memory, 0)()
    between_tries(online(memory, 1))
    result = memory.run(command, play_with(memory, "good"), *WAIT, "-l", "all[0:1]").expect(3)
    assert list(result.statuses.values()) == ["drifted"] * 2


def test_a_wrong_duration_is_refused_before_any_board_is_reached(memory):
    assert "not a length of time" in memory.apply("--wait-online", "soon").expect(2).stderr
    assert memory.board.logins == 0
