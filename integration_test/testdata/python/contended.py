"""Threads and tasks fight for locks, in both orders but under a gate, and so never deadlock."""
import asyncio
import concurrent.futures
import sys
import threading
import time

sys.setswitchinterval(0.0005)


def fight(gate, one, other):
    while True:
        with gate, one, other:
            time.sleep(0)
        with one:
            time.sleep(0)
        with other:
            time.sleep(0)


def hire(lock):
    """Short threads end just after they let go, and are joined by one that took the lock before."""
    def visit():
        with lock:
            time.sleep(0)

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        while True:
            visitor = threading.Thread(target=visit)
            with lock:
                visitor.start()
                result = pool.submit(visit)
            visit()
            visitor.join()
            result.result()


async def quarrel(gate, one, other):
    while True:
        async with gate, one, other:
            await asyncio.sleep(0)
        async with one:
            await asyncio.sleep(0)


async def main():
    gate, a, b = (asyncio.Lock() for _ in range(3))
    print("ready", flush=True)
    await asyncio.gather(quarrel(gate, a, b), quarrel(gate, b, a), quarrel(gate, a, b))


for kind in threading.Lock, threading.RLock:
    gate, a, b = kind(), kind(), kind()
    for pair in (a, b), (b, a):
        threading.Thread(target=fight, args=(gate, *pair)).start()
    threading.Thread(target=hire, args=(a,)).start()
asyncio.run(main())
