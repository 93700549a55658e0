"""A unittest run that hangs in setUp, before its test has a frame."""
import os
import unittest


class StoreTest(unittest.TestCase):
    def setUp(self):
        never, _ = os.pipe()
        print("ready", flush=True)
        os.read(never, 1)

    def test_saves(self):
        pass


unittest.main()
