"""A pool is forked while another thread holds a lock, which its worker then needs."""
import multiprocessing
import threading

log_lock = threading.Lock()
flushing = threading.Event()
forked = threading.Event()


def flush():
    with log_lock:
        flushing.set()
        forked.wait()


def convert(item):
    print("ready", flush=True)
    with log_lock:  # HERE
        return item


threading.Thread(target=flush).start()
flushing.wait()
with multiprocessing.get_context("fork").Pool(3) as pool:
    forked.set()
    pool.map(convert, [1])  # HERE
