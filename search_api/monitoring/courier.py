"""Takes every alert to one outlet, at least once. What has been delivered is noted only after the outlet has it."""

import os
import threading

from indexer.errors import Unavailable
from indexer.ids import content_id
from indexer.store.files import read_json, write_json
from search_api.monitoring.alerts import Alerts, up_to_date
from search_api.monitoring.outlets import Outlet, Refused
from search_api.monitoring.running import Backoff, Duty, Teller
from search_api.service.core import Service

POLL = 0.5  # seconds between two looks for new alerts
RETRY = 5.0, 3600.0  # the first and the longest wait before an alert that was refused is sent again


class Courier:
    """Alerts go in order, and wait while the outlet is away. One that it refuses is set aside, and holds up none."""

    def __init__(self, service: Service, outlet: Outlet, teller: Teller, stop: threading.Event) -> None:
        self._service, self._outlet, self._teller, self._stop = service, outlet, teller, stop
        self.title = f"sending alerts to {outlet.name}"
        folder, name = service.collection.folder / "monitoring" / "outlets", content_id(os.fsencode(outlet.address))
        self._alerts, self._path = Alerts(service.collection), folder / f"{name}.json"
        self.duty = Duty(folder / f".{name}.lock")
        self.refused: dict[int, Backoff] = {}  # by the alert's number

    def step(self) -> float:
        """Send what is due."""
        self.send_due()
        return POLL

    def try_all(self) -> bool:
        """One try for each alert that waits. Tells whether none is left."""
        try:
            self.send_due()
        except (Unavailable, OSError) as error:
            self._teller.say(f"{self.title} is left for the next run: {error}")
            return False
        return not self.refused

    def send_due(self) -> None:
        """Unless another process serves the same outlet. Raises `Unavailable` or `OSError` if that is away."""
        if not self.duty.take():
            return
        noted = read_json(self._path) if self._path.exists() else {}
        through = noted.get("through", 0)
        self.refused = {number: self.refused.get(number, Backoff(*RETRY)) for number in noted.get("refused", [])}
        again = [number for number, backoff in self.refused.items() if backoff.is_over]
        for number in [*range(through + 1, self._alerts.last() + 1), *again]:
            if self._stop.is_set():
                return
            self._send(number)
            through = max(through, number)
            write_json(self._path, {"through": through, "refused": sorted(self.refused)})

    def _send(self, number: int) -> None:
        try:
            if alert := self._alerts.get(number):
                self._outlet.send(up_to_date(alert, self._service.table()))
            self.refused.pop(number, None)
        except Refused as error:
            self.refused.setdefault(number, Backoff(*RETRY)).fail()
            self._teller.say_once(f"{self._outlet.name} refused alert {number}, which will be sent again: {error}")
        except Unavailable:
            if number in self.refused:
                self.refused[number].fail()
            raise
