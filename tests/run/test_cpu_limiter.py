"""Attempts take turns at b2m's own work, and none can keep the others waiting for long."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait

from b2m.run import attempt
from b2m.run.attempt import CpuLimiter


def test_a_desk_that_is_left_goes_to_the_next(monkeypatch):
    monkeypatch.setattr(attempt, "LONGEST_SECONDS", 600)
    room = CpuLimiter()
    room.count = 1
    room.take()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(room.take)
        was_kept_out = wait([waiting], timeout=0.05).not_done
        room.leave()
        waiting.result(timeout=60)
    assert was_kept_out


def test_those_who_never_leave_keep_nobody_out(monkeypatch):
    monkeypatch.setattr(attempt, "LONGEST_SECONDS", 0.01)
    room = CpuLimiter()
    everyone = threading.Barrier(3 * room.count, timeout=60)

    def stay(_):
        room.take()
        return everyone.wait()

    with ThreadPoolExecutor(everyone.parties) as threads:
        assert sorted(threads.map(stay, range(everyone.parties))) == list(range(everyone.parties))
