"""Calls in a known pattern without rest, beside as many idle threads as its argument says.

Each "calls" comment lists all that its line can call. It answers a line of input with its rounds.
"""
import sys
import threading

rounds = 0


def leaf(n):
    return n + 1


def other(n):
    return leaf(n)  # calls leaf


def numbers():
    for n in range(3):
        yield leaf(n)  # calls leaf


def relay():
    yield from numbers()  # calls numbers


async def step():
    return other(1)  # calls other


async def flow():
    return await step()  # calls step


class Box:
    def __init__(self):
        self.n = other(2)  # calls other


def fails():
    raise KeyError


def descend(depth):
    if depth:
        return descend(depth - 1)  # calls descend
    return leaf(0)  # calls leaf


def work():
    global rounds
    while True:
        leaf(0)  # calls leaf
        other(0)  # calls other
        sorted((1, 2), key=leaf)  # calls leaf
        sorted((1, 2), key=other)  # calls other
        sum(relay())  # calls relay
        for _ in numbers():  # calls numbers
            pass
        Box()  # calls __init__
        descend(5)  # calls descend
        try:
            flow().send(None)  # calls flow
        except StopIteration:
            pass
        try:
            fails()  # calls fails
        except KeyError:
            rounds += 1


never = threading.Event()
for _ in range(int(sys.argv[1])):
    threading.Thread(target=never.wait).start()
threading.Thread(target=work, name="busy").start()
while not rounds:
    never.wait(0.001)
print("ready", flush=True)
for _ in sys.stdin:
    print("rounds", rounds, flush=True)
