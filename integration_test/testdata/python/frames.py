"""Parks threads in every kind of frame, and then prints the interpreter's own view of them as JSON."""
import asyncio
import contextlib
import json
import os
import sys
import threading

never, _ = os.pipe()


def park():
    os.read(never, 1)


def numbers():
    yield 1
    park()
    yield 2


def delegate():
    yield from numbers()


def in_generator():
    for _ in delegate():
        pass


async def stream():
    yield 1
    park()


async def consume():
    async for _ in stream():
        await asyncio.sleep(0)


def in_coroutine():
    asyncio.run(consume())


def in_comprehension():
    return [{key: sum(park() for _ in range(1))
             for key in "a"}
            for _ in range(1)]


def rank(item):
    park()


def in_callback():
    sorted([1], key=rank)


class Report:
    def __init__(self, parks):
        if parks:
            self.render()

    def render(self):
        def cell():
            return self.title
        return cell()

    @property
    def title(self):
        park()


def in_method():
    # The interpreter specialises the call after some rounds.
    for round in range(100):
        Report(round == 99)


@contextlib.contextmanager
def leaving():
    try:
        yield
    finally:
        park()


def in_handler():
    try:
        raise KeyError
    except KeyError:
        with leaving():
            pass


def in_recursion(depth=300):
    if depth:
        in_recursion(depth - 1)
    park()


def in_names():
    # A str has one, two or four bytes a character. The gap needs more than a byte in the table of lines.
    source = "def café():\n 待つ()\ndef 待つ():\n 𠮷()\ndef 𠮷():" + "\n" * 700 + " park(\n\n)\ncafé()"
    exec(compile(source, "/nowhere/größe_🐍.py", "exec"), {"park": park})


def frames_of(frame):
    while frame:
        code = frame.f_code
        yield {"function": getattr(code, "co_qualname", code.co_name), "file": code.co_filename, "line": frame.f_lineno}
        frame = frame.f_back


def report():
    sys.stdin.readline()
    current = sys._current_frames()
    others = [thread for thread in threading.enumerate() if thread is not threading.current_thread()]
    print(json.dumps({thread.name: list(frames_of(current[thread.ident])) for thread in others}), flush=True)
    park()


for name, job in list(globals().items()):
    if name.startswith("in_"):
        threading.Thread(target=job, name=name + " ✓").start()
threading.Thread(target=report, name="report").start()
print("ready", flush=True)
park()
