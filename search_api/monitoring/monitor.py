"""The checking of new files and the sending of alerts, which `resight watch` and `resight serve` both do."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from search_api.monitoring import checker
from search_api.monitoring.courier import Courier
from search_api.monitoring.outlets import Outlet
from search_api.monitoring.running import Teller, in_background
from search_api.service.core import Service


class Monitor:
    """A checker, and a courier for each outlet. It runs one time, in either of two ways."""

    def __init__(self, service: Service, outlets: Sequence[Outlet], teller: Teller) -> None:
        self._teller, self._stop = teller, threading.Event()
        self._checker = checker.Checker(service, teller, self._stop)
        self._couriers = [Courier(service, outlet, teller, self._stop) for outlet in outlets]

    @contextmanager
    def running(self) -> Iterator[None]:
        """It works in the background while the block runs."""
        with self._on_duty(), in_background([self._checker, *self._couriers], self._stop, self._teller):
            yield

    def catch_up(self) -> bool:
        """Check and send all that waits, and tell whether all of it went through."""
        with self._on_duty():
            while not self._checker.check_due():
                time.sleep(checker.POLL)
            sent = [courier.try_all() for courier in self._couriers]
        return all(sent) and not self._checker.deferred

    @contextmanager
    def _on_duty(self) -> Iterator[None]:
        try:
            yield
        finally:
            for duty in (self._checker.duty, *(courier.duty for courier in self._couriers)):
                duty.leave()
