"""A unittest run in which a method takes the lock that its caller holds."""
import threading
import unittest
from unittest import mock


class Cache:
    def __init__(self):
        self.lock = threading.Lock()

    def get(self):
        with self.lock:
            print("ready", flush=True)
            return self.fill()

    def fill(self):
        with self.lock:  # HERE
            return 1


class CacheTest(unittest.TestCase):
    @mock.patch("time.time")
    def test_miss(self, _):
        Cache().get()


unittest.main()
