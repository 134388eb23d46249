"""Attempts take turns at b2m's own work, and none can keep the others waiting for long."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait

from b2m.run import cpu_limiter
from b2m.run.cpu_limiter import CpuLimiter


def test_a_turn_that_is_left_goes_to_the_next(monkeypatch):
    monkeypatch.setattr(cpu_limiter, "LONGEST_SECONDS", 600)
    limiter = CpuLimiter()
    limiter.count = 1
    limiter.take()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(limiter.take)
        was_kept_out = wait([waiting], timeout=0.05).not_done
        limiter.leave()
        waiting.result(timeout=60)
    assert was_kept_out


def test_those_who_never_leave_keep_nobody_out(monkeypatch):
    monkeypatch.setattr(cpu_limiter, "LONGEST_SECONDS", 0.01)
    limiter = CpuLimiter()
    everyone = threading.Barrier(3 * limiter.count, timeout=60)

    def stay(_):
        limiter.take()
        return everyone.wait()

    with ThreadPoolExecutor(everyone.parties) as threads:
        assert sorted(threads.map(stay, range(everyone.parties))) == list(range(everyone.parties))
