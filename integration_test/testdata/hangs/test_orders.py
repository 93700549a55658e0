"""A pytest run in which one test waits for a result that its worker never sends."""
import queue
import threading


def work(requests, results):
    requests.get()  # HERE
    results.put("done")


def test_passes():
    pass


class TestCheckout:
    def test_pays(self):
        requests, results = queue.Queue(), queue.Queue()
        threading.Thread(target=work, args=(requests, results), daemon=True).start()
        print("ready", flush=True)
        assert results.get() == "done"  # HERE
