import threading

import pytest

from envgen.util.parallel import Prefetcher


def test_what_is_asked_for_goes_ahead_of_the_queue_and_is_done_once():
    done, begun, go_on = [], threading.Event(), threading.Event()

    def work(key):
        if key == "slow":
            begun.set()
            go_on.wait(30)
        done.append(key)
        return 1 / len(key)

    prefetcher = Prefetcher(work, width=1)
    slow, dropped, _ = map(prefetcher.start, ["slow", "dropped", "ab"])
    begun.wait(30)
    assert prefetcher.get("ab") == prefetcher.get("ab") == 0.5
    prefetcher.cancel()
    go_on.set()
    assert slow.result() == 0.25
    assert dropped.cancelled() and done == ["ab", "slow"]
    with pytest.raises(ZeroDivisionError):
        prefetcher.start("").result()
