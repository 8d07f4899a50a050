"""Calls that would never end, and the ways to stop them."""

import contextlib
import math
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import torch
from torch.testing import assert_close

import ingot

ENDLESS, BRIEF = torch.full([4], math.nan), torch.ones(4)


@pytest.fixture(autouse=True)
def leaves_the_state_as_it_was(recurrent, eager_recurrent):
    yield
    assert_close(recurrent.settles(BRIEF), eager_recurrent.settles(BRIEF))


@contextlib.contextmanager
def signalled(handler):
    """Sends this process SIGINT again and again, until `handler` raises or the block ends."""
    done = threading.Event()

    def handle(*given):
        if not done.is_set():
            done.set()
            handler(*given)
            done.clear()

    def send():
        while not stop.wait(0.02):
            os.kill(os.getpid(), signal.SIGINT)

    stop, sender = threading.Event(), threading.Thread(target=send)
    before = signal.signal(signal.SIGINT, handle)
    try:
        sender.start()
        yield
    finally:
        done.set()
        stop.set()
        sender.join()
        signal.signal(signal.SIGINT, before)


def in_call(action):
    """A handler that acts only if it has interrupted the package's own code."""
    return lambda _, frame: frame.f_globals["__name__"].startswith("ingot.") and action()


def cancel_until_done(program, future):
    while not wait([future], timeout=0.01).done:
        program.cancel()


def test_ctrl_c_interrupts_a_call(recurrent):
    handler = in_call(lambda: signal.default_int_handler(signal.SIGINT, None))
    with signalled(handler), pytest.raises(KeyboardInterrupt):
        recurrent.settles(ENDLESS)


def test_a_handler_that_returns_lets_the_call_go_on(recurrent, calls, eager_calls):
    x, results = torch.randn(4096, 5), []

    def act():
        results.append(calls(x))
        if len(results) == 3:
            raise TimeoutError

    with signalled(in_call(act)), pytest.raises(TimeoutError):
        recurrent.settles(ENDLESS)
    assert_close(results, [eager_calls(x)] * 3)


def test_a_handler_cannot_use_the_instance_that_it_interrupts(recurrent):
    def act():
        # If the call has yet to start, this fails a guard and changes nothing.
        with contextlib.suppress(ingot.GuardError):
            recurrent.rebinds(torch.ones(9, 4))

    with signalled(in_call(act)), pytest.raises(ingot.Error, match="signal handler"):
        recurrent.settles(ENDLESS)


def test_another_thread_cancels_a_call(recurrent):
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(recurrent.settles, ENDLESS)
        cancel_until_done(recurrent, running)
    assert isinstance(running.exception(), ingot.Cancelled)
    recurrent.cancel()


def test_a_deadline_stops_the_calls_in_its_block(recurrent, eager_recurrent):
    held = recurrent.h
    with recurrent.deadline(math.inf):
        with recurrent.deadline(0.02), recurrent.deadline(1000):
            for x in (ENDLESS, BRIEF):
                with pytest.raises(ingot.Cancelled):
                    recurrent.settles(x)
            assert_close(held, eager_recurrent.h)
        assert_close(recurrent.settles(BRIEF), eager_recurrent.settles(BRIEF))
    with pytest.raises(ValueError, match="NaN"), recurrent.deadline(math.nan):
        pass


def test_a_deadline_is_one_callers_and_covers_its_wait(recurrent, eager_recurrent):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # A thread that starts later may inherit the context.
        with recurrent.deadline(0):
            result = pool.submit(recurrent.settles, BRIEF).result()
        assert_close(result, eager_recurrent.settles(BRIEF))
        running, message = pool.submit(recurrent.settles, ENDLESS), ""
        try:
            while "another thread" not in message:
                with pytest.raises(ingot.Cancelled) as error, recurrent.deadline(0):
                    recurrent.settles(ENDLESS)
                message = str(error.value)
            assert not running.done()
        finally:
            cancel_until_done(recurrent, running)
