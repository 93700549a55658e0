"""A pytest run in which a fixture waits for a server that never comes up."""
import threading

import pytest


@pytest.fixture
def server():
    started = threading.Event()
    print("ready", flush=True)
    started.wait()  # HERE


@pytest.mark.parametrize("password", ["hunter2"])
def test_logs_in(server, password):
    pass
