"""Barriers, forks and canaries together, on threads with no boards."""

import threading
from collections import defaultdict

from hypothesis import given, settings
from hypothesis import strategies as st

from jetprov.engine.rollout.barriers import BarrierPosition, Barriers
from jetprov.engine.rollout.canaries import Rollout, Ticket
from jetprov.engine.rollout.halt import Halt
from jetprov.engine.rollout.memory import Memory
from jetprov.engine.stop import BoardStops

HOSTS = ["a", "b", "c", "d"]
STEPS = st.lists(
    st.tuples(st.sampled_from(["change", "once", "read", "die"]), st.sets(st.sampled_from(HOSTS))), max_size=8
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(STEPS, st.integers(1, 4), st.sampled_from([[], ["c"]]))
def test_nothing_deadlocks_and_the_first_to_be_there_leads(steps, fork_count, canaries):
    forks = threading.Semaphore(fork_count)
    barriers, rollout = Barriers(forks), Rollout("run", Halt(), forks, Memory([], print), canaries)
    barriers.begin_batch(HOSTS)
    rollout.begin_batch(HOSTS, gradual=True)
    leaders, arrived = defaultdict(set), defaultdict(list)

    def board(host):
        ticket, made = Ticket(host, "family"), []

        def change(key):
            rollout.admit(ticket, [key], [key])
            made.append(key)

        def stand_aside(can_go_on):
            rollout.release(ticket, made, made)
            rollout.wait_at_barrier(host, can_go_on)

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
                        change(str(number))
                        barriers.conclude(meeting, host)
                    barrier.follow(meeting)
                else:
                    change(str(number))
        except BoardStops:
            pass
        finally:
            rollout.release(ticket, made, made)
            rollout.leave(host, ended_well=True)
            barriers.leave(host, lost=False)
            forks.release()

    threads = [threading.Thread(target=board, args=(host,), daemon=True) for host in HOSTS]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
        assert not thread.is_alive()
    assert leaders == {number: {min(hosts)} for number, hosts in arrived.items()}
