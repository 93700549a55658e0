"""An asyncio loop that does what each line of its input says."""
import asyncio
import sys
import threading
import time

stock = threading.Lock()


def rebuild_index(seconds):
    # CPU time, so that a loaded machine does not shorten the work.
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(10000))


def call_backend(seconds):
    time.sleep(seconds)  # the sleep


def take_stock():
    with stock:  # the queue
        pass


def handle():
    verb, n = sys.stdin.readline().split()
    seconds = int(n) / 1000
    if verb == "spin":
        rebuild_index(seconds)
    elif verb == "sleep":
        call_backend(seconds)
    elif verb == "hold":
        stock.acquire()
        threading.Timer(seconds, stock.release).start()
        threading.Thread(target=take_stock).start()
    print("done", flush=True)


async def serve():
    asyncio.get_running_loop().add_reader(sys.stdin, handle)
    print("ready", flush=True)
    while True:
        await asyncio.sleep(0.02)


asyncio.run(serve())
