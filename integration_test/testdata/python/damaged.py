"""Damages the list of its own frames, in the way that its argument names. It needs 3.11 or later."""
import ctypes
import os
import sys

WORD = ctypes.sizeof(ctypes.c_void_p)


def word(address):
    return ctypes.c_size_t.from_address(address)


def record(frame):
    """A frame object points to the interpreter's record, after its header and its caller."""
    return word(id(frame) + object.__basicsize__ + WORD).value


def inner():
    own, caller, outermost = map(record, (sys._getframe(0), sys._getframe(1), sys._getframe(2)))
    link = next(word(caller + i * WORD) for i in range(12) if word(caller + i * WORD).value == outermost)
    link.value = {"cyclic": own, "wild": 0x10000, "data": id("no frame at all")}[sys.argv[1]]
    os.write(1, b"ready\n")
    os.read(0, 1)


def middle():
    inner()


def deep(depth):
    if depth:
        deep(depth - 1)
    os.write(1, b"ready\n")
    os.read(0, 1)


if sys.argv[1] == "absurd":
    sys.setrecursionlimit(200_000)
    deep(100_000)
middle()
