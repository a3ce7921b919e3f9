"""`resight watch`: index what arrives, check it, and send the alerts."""

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from indexer.errors import Unavailable
from indexer.store.collection import SETTINGS, Collection
from search_api.monitoring.monitor import Monitor
from search_api.monitoring.outlets import Outlet
from search_api.monitoring.running import Backoff, Teller, keep_doing
from search_api.monitoring.watcher import Watcher
from search_api.service.core import Service

Opener = Callable[[], Watcher]


def watch(
    folder: Path, opener: Opener | None, outlets: Sequence[Outlet], teller: Teller, stop: threading.Event
) -> None:
    """Until `stop` is set. Without sources, and so without an `opener`, it only checks what others index."""
    watcher = _patiently(folder, opener, teller, stop) if opener else None
    if stop.is_set():
        return
    with Monitor(_opened(folder), outlets, teller).running():
        teller.say("Resight is watching")
        if watcher:
            keep_doing(watcher, stop, teller)
        stop.wait()


def watch_once(folder: Path, opener: Opener | None, settle: float, outlets: Sequence[Outlet], teller: Teller) -> bool:
    """Deal with what is there now, and tell whether all went through. A file that keeps growing is left for later."""
    watcher = opener() if opener else None
    if watcher:
        watcher.step()
        if watcher.growing:
            time.sleep(settle)
            watcher.step()
        while watcher.backlog:
            watcher.step()
    return Monitor(_opened(folder), outlets, teller).catch_up() and not (watcher and watcher.has_skipped)


def _opened(folder: Path) -> Service:
    service = Service(folder)
    service.collection.check_writable()
    return service


def _patiently(folder: Path, opener: Opener, teller: Teller, stop: threading.Event) -> Watcher | None:
    """After a power cut, the engine or a bucket's server may well start later than this."""
    if (folder / SETTINGS).exists():
        Collection(folder).check_writable()
    backoff = Backoff()
    while not stop.wait(backoff.wait):
        try:
            return opener()
        except Unavailable as error:
            teller.say_once(f"waiting to start: {error}")
            backoff.fail()
    return None
