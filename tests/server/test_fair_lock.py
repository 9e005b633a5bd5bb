import threading
import time

from support.server import eventually

from tejun.control.workers.fair_lock import FairLock


def test_the_patient_go_last_unless_their_patience_has_run_out():
    turns, order, threads = FairLock(), [], []

    def write(name, patience):
        with turns.take(patience):
            order.append(name)

    with turns.take():
        for name, patience in {"patient": 600, "overdue": 0.01, "first": 0, "second": 0}.items():
            threads.append(threading.Thread(target=write, args=[name, patience]))
            threads[-1].start()
            eventually(lambda: len(turns._waiting) == len(threads))
            time.sleep(0.02)
        assert order == []
    for thread in threads:
        thread.join()
    assert order == ["overdue", "first", "second", "patient"]
