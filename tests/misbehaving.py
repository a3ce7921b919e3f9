"""Decoders gone wrong. They run in a child process, so they need a module that is quick to import."""

import os
import signal
import time


def count(up_to):
    yield from range(up_to // up_to, up_to + 1)


def crash():
    yield 1
    os.kill(os.getpid(), signal.SIGKILL)


def hang():
    yield 1
    time.sleep(600)


def fail(error):
    raise error
