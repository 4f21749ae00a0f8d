"""Barriers, forks and canaries together, on threads with no boards."""

import threading
from collections import defaultdict
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jetprov.engine.play.canary_slot import CanarySlot
from jetprov.engine.rollout.barriers import BarrierPosition, Barriers
from jetprov.engine.rollout.canaries import Rollout, Verdict
from jetprov.engine.rollout.halt import Halt
from jetprov.engine.stop import BoardStops
from jetprov.report.model import HostReport

HOSTS = ["a", "b", "c", "d"]
STEPS = st.lists(
    st.tuples(st.sampled_from(["change", "once", "read", "die"]), st.sets(st.sampled_from(HOSTS))), max_size=8
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(STEPS, st.integers(1, 4), st.sampled_from([[], ["c"]]))
def test_nothing_deadlocks_and_the_first_to_be_there_leads(steps, fork_count, canaries):
    forks = threading.Semaphore(fork_count)
    barriers, rollout = Barriers(forks), Rollout(Halt(), forks, canaries, gradual=True)
    barriers.begin_batch(HOSTS)
    leaders, arrived = defaultdict(set), defaultdict(list)

    def board(host):
        turn = []

        def stand_aside(can_go_on):
            turn.clear()
            rollout.stand_aside(host, Verdict.PASSED, can_go_on)

        barrier = BarrierPosition(barriers, host, stand_aside)
        forks.acquire()
        try:
            for number, (action, hosts) in enumerate(steps):
                barrier.enter((number,))
                if action == "read":
                    barrier.await_hosts(hosts)
                elif host not in hosts:
                    continue
                elif action == "die":
                    return
                elif action == "once":
                    arrived[number].append(host)
                    meeting = barrier.meet(number)
                    leaders[number].add(meeting.leader)
                    if meeting.leader == host:
                        turn.append(rollout.admit(host, number))
                        barriers.conclude(meeting, host)
                    barrier.follow(meeting)
                elif not turn:
                    turn.append(rollout.admit(host, "kind"))
        except BoardStops:
            pass
        finally:
            rollout.leave(host, Verdict.PASSED)
            barriers.leave(host, lost=False)
            forks.release()

    threads = [threading.Thread(target=board, args=(host,), daemon=True) for host in HOSTS]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
        assert not thread.is_alive()
    assert leaders == {number: {min(hosts)} for number, hosts in arrived.items()}


@pytest.mark.parametrize(("is_stale", "reason"), [(True, "between a BSP move"), (False, "needs a reboot")])
def test_no_board_follows_a_waiting_canary_whose_move_is_unproven(is_stale, reason):
    rollout = Rollout(Halt(), threading.Semaphore(1), [], gradual=True)
    board = SimpleNamespace(name="a", report=HostReport(), doing=lambda _: None)
    log = SimpleNamespace(units=[SimpleNamespace(entries=["the move"])])
    applier = SimpleNamespace(awaiting_reboot=[SimpleNamespace(staged=not is_stale)])
    turn = CanarySlot(rollout, board, log, applier, Mock(), Mock, Halt(), soak_seconds=0)
    turn.take(lambda: "kind")
    turn.stand_aside(lambda: False, is_mid_change=is_stale, is_stale=is_stale)
    with pytest.raises(BoardStops, match=reason):
        rollout.admit("b", "kind")
