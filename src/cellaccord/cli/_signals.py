"""Convert SIGINT, SIGTERM and SIGHUP to an exception, so that context managers remove their temporary files."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

TERMINATION_SIGNALS = [member for member in signal.Signals if member.name in ("SIGINT", "SIGTERM", "SIGHUP")]
REDELIVERY_DELAY_SECONDS = 0.02


@dataclass
class SignalState:
    """The last signal that the command received, and whether a signal raises KeyboardInterrupt."""

    received: signal.Signals | None = None
    is_interruptible: bool = True
    deferred: int | None = None


_state = SignalState()


@contextmanager
def handle_termination_signals() -> Iterator[SignalState]:
    """Raise KeyboardInterrupt on each termination signal that the parent process (nohup) has not set to SIG_IGN."""
    previous_hook = sys.unraisablehook
    timers: list[threading.Timer] = []

    def redeliver_signal(unraisable: Any) -> None:
        # CPython discards exceptions in finalizers and callbacks, this hook included, so delivery is delayed.
        if _state.received and isinstance(unraisable.exc_value, KeyboardInterrupt):
            timers.append(threading.Timer(REDELIVERY_DELAY_SECONDS, _thread.interrupt_main, [_state.received]))
            timers[-1].start()
        else:
            previous_hook(unraisable)

    _state.received, _state.is_interruptible, _state.deferred = None, True, None
    with ExitStack() as stack:
        for signal_number in TERMINATION_SIGNALS:
            if signal.getsignal(signal_number) != signal.SIG_IGN:
                stack.callback(signal.signal, signal_number, signal.signal(signal_number, _handle_signal))
        sys.unraisablehook = redeliver_signal
        try:
            yield _state
        finally:
            disable_interrupts()
            sys.unraisablehook = previous_hook
            for timer in timers:
                timer.cancel()


def _handle_signal(signal_number: int, _frame: object) -> None:
    if _state.is_interruptible:
        _state.received = signal.Signals(signal_number)
        raise KeyboardInterrupt
    _state.deferred = signal_number


def disable_interrupts() -> None:
    """Defer termination signals, because the command is committing or removing its output."""
    _state.is_interruptible = False


def enable_interrupts() -> None:
    """Raise KeyboardInterrupt for a signal that was deferred or discarded, and for each later one."""
    raise_if_interrupted()
    _state.is_interruptible = True
    if _state.deferred is not None:
        _handle_signal(_state.deferred, None)


def raise_if_interrupted() -> None:
    """Raise KeyboardInterrupt if a signal was received, in case its first exception was discarded."""
    if _state.received:
        raise KeyboardInterrupt
