"""Deadlocks in the way that its argument names, and prints "ready" and the id of the process that does."""
import ctypes
import os
import sys
import threading

never, _ = os.pipe()


def ready():
    print("ready", os.getpid(), flush=True)


def cross(kind):
    global first, second
    first, second = kind(), kind()
    both = threading.Barrier(2, ready)

    def take(one, other):
        with one:
            both.wait()
            with other:
                pass

    threading.Thread(target=take, args=(first, second)).start()
    take(second, first)


def rlocks():
    cross(threading.RLock)


def locks():
    cross(threading.Lock)


def twice():
    global first
    first = threading.Lock()
    with first:
        ready()
        with first:
            pass


def lent():
    """No deadlock: the main thread has let go inside its with statement, and another has the lock now."""
    global first
    first = threading.Lock()
    taken = threading.Event()

    def borrow():
        first.acquire()
        taken.set()
        os.read(never, 1)

    with first:
        first.release()
        threading.Thread(target=borrow).start()
        taken.wait()
        ready()
        first.acquire()


def at_exit():
    """The interpreter joins a thread that needs a lock which the main thread has kept."""
    global first
    first = threading.RLock()
    first.acquire()
    threading.Thread(target=lambda: first.acquire()).start()
    ready()


def fork(kind):
    global first
    first = kind()
    taken = threading.Event()

    def hold():
        with first:
            taken.set()
            os.read(never, 1)

    threading.Thread(target=hold).start()
    taken.wait()
    if os.fork() == 0:
        ready()
        with first:
            pass
    os.wait()


def forked_lock():
    fork(threading.Lock)


def forked_rlock():
    fork(threading.RLock)


def gil():
    """One thread has a mutex of C's and wants the GIL back. The other keeps the GIL and wants the mutex."""
    releasing, keeping = ctypes.CDLL(None), ctypes.PyDLL(None)
    mutex = ctypes.create_string_buffer(64)
    taken = threading.Event()

    def hold():
        releasing.pthread_mutex_lock(mutex)
        taken.set()
        while True:
            releasing.usleep(100)

    threading.Thread(target=hold).start()
    taken.wait()
    ready()
    keeping.pthread_mutex_lock(mutex)


globals()[sys.argv[1]]()
