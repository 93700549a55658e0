"""A pytest run in which a test runs a tool that waits for input that it is never given."""
import subprocess
import sys


def test_migrates():
    tool = subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE)
    tool.wait()  # HERE


def confirm():
    print("ready", flush=True)
    return sys.stdin.readline()  # HERE


if __name__ == "__main__":
    confirm()
