"""A parent reads a child's output to its end, while the child fills the pipe of its errors."""
import subprocess
import sys


def compile_all():
    sys.stderr.write("warning\n" * 100_000)  # HERE


def build():
    child = subprocess.Popen([sys.executable, __file__, "child"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    child.stderr.peek()
    print("ready", flush=True)
    return child.stdout.read()  # HERE


compile_all() if sys.argv[1:] else build()
