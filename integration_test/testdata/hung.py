"""Waits for a child without reading the pipe that the child has filled."""
import subprocess

child = subprocess.Popen(["head", "-c", "1000000", "/dev/zero"], stdout=subprocess.PIPE)
print("ready", flush=True)
child.wait()
