"""What one thread is working out keeps no other thread from working out its own."""

import threading
from concurrent.futures import ThreadPoolExecutor

from b2m.system.lazy import cached_property


def test_two_instances_are_worked_out_at_once_and_each_only_once():
    both = threading.Barrier(2, timeout=30)

    class Slow:
        @cached_property
        def place(self):
            return both.wait()

    pair = [Slow(), Slow()]
    with ThreadPoolExecutor(2) as threads:
        places = list(threads.map(lambda each: each.place, pair))
    assert sorted(places) == [0, 1]
    assert [each.place for each in pair] == places
