"""Has a thread in each kind of wait, none of which is a deadlock. A thread's name says what it waits for."""
import concurrent.futures
import multiprocessing
import os
import queue
import threading

never, _ = os.pipe()


def start(name, job, *args):
    thread = threading.Thread(target=job, args=args, name=name)
    thread.start()
    return thread


def enter(lock):
    with lock:
        pass


class Account:
    def __init__(self):
        self.guard = threading.Lock()

    def pay(self):
        with self.guard:
            pass


plain, bare, left, borrowed = (threading.Lock() for _ in range(4))
reentrant = threading.RLock()
guarded = threading.Condition(threading.Lock())
resting = threading.Condition(borrowed)
shared = multiprocessing.get_context("fork").Lock()
holding = threading.Barrier(5)
account = Account()


def hold():
    with plain, account.guard:
        reentrant.acquire()
        try:
            with guarded:
                holding.wait()
                os.read(never, 1)
        finally:
            pass


def has_left():
    # The value stack keeps the remains of these, above what the last call uses.
    with threading.Lock(), threading.Lock(), threading.Lock(), threading.Lock(), left:
        pass
    holding.wait()
    os.read(never, 1)


def rests():
    with borrowed:
        holding.wait()
        resting.wait()


def compute():
    threading.current_thread().name = "computer"
    holding.wait()
    os.read(never, 1)


def wait_on(condition):
    with condition:
        condition.wait()


holder = start("holder", hold)
start("has left", has_left)
start("rests", rests)
pool = concurrent.futures.ThreadPoolExecutor()
answer = pool.submit(compute)
holding.wait()
for lock in bare, left, borrowed, shared:
    lock.acquire()
del lock

changed = threading.Condition()
done = threading.Event()
jobs = queue.Queue()
full = queue.LifoQueue(1)
full.put("secret")
simple = queue.SimpleQueue()
permits = threading.Semaphore(0)
meeting = threading.Barrier(2)

start("with", enter, plain)
start("acquire", lambda: plain.acquire())
start("timed", lambda: plain.acquire(timeout=3600))
start("attribute", account.pay)
start("reentrant", enter, reentrant)
start("condition's lock", enter, guarded)
start("bare", enter, bare)
start("left", enter, left)
start("borrowed", enter, borrowed)
start("shared", enter, shared)
start("condition", wait_on, changed)
start("event", lambda: done.wait())
start("get", lambda: jobs.get())
start("put", lambda: full.put("secret"))
start("simple", lambda: simple.get())
start("semaphore", lambda: permits.acquire())
start("barrier", lambda: meeting.wait())
start("future", lambda: answer.result())
start("join", holder.join)
print("ready", flush=True)
os.read(never, 1)
