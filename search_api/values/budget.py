"""The memory that a server's requests share for decoding. A command has no budget: it works for one user.

The budget has two accounts. *Pictures* pays for a decoder while it runs, and for a large picture while it is in use.
*Inputs* pays for request bodies and masks, which a request holds from start to end. Work that holds a picture asks for
nothing more, so a request that waits for that account always gets its turn.
"""

import gc
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from indexer.errors import Busy, TooLarge

MB = 1 << 20
DEFAULT_MB = 3584  # gives one decoder 2 GB, in which a JPEG or an opaque PNG of 250 megapixels can be reduced
PATIENCE = 30.0  # seconds that a request waits for memory before it is told to come back
SMALL = 16 * MB  # an array below this is not followed once it is made, and may be cached
REMEDY = "send less, or raise RESIGHT_DECODE_MB on the server"

# Set aside for each pixel. A transparent WebP takes about 27 bytes, and a decoder that needs more gets a second try.
BYTES_PER_PIXEL = 32


class Account:
    """A number of bytes that threads take from and give back."""

    def __init__(self, capacity: float, largest: float) -> None:
        self.capacity = capacity
        self.largest = largest  # what one thread may hold at once
        self._held: Counter[int] = Counter()  # by thread
        self._changed = threading.Condition()

    @contextmanager
    def taken(self, amount: int, purpose: str, patience: float = PATIENCE) -> Iterator[None]:
        """Hold `amount` bytes for the block, waiting for them if need be. Any thread may end the block."""
        thread, deadline = threading.get_ident(), time.monotonic() + patience
        if self._held[thread] + amount > self.largest:
            gc.collect()  # arrays of an earlier request may live on in a traceback
        if self._held[thread] + amount > self.largest:
            raise TooLarge(f"{purpose} would need more than the {self.largest / MB:,.0f} MB of one request: {REMEDY}")
        while not self._take(thread, amount, min(patience, 2.0)):
            if time.monotonic() >= deadline:
                raise Busy("the server's memory is taken up by other large requests: try again in a moment")
            gc.collect()
        try:
            yield
        finally:
            with self._changed:
                self._held[thread] -= amount
                self._changed.notify_all()

    def _take(self, thread: int, amount: int, seconds: float) -> bool:
        with self._changed:
            if found := self._changed.wait_for(lambda: self._held.total() + amount <= self.capacity, seconds):
                self._held[thread] += amount
            return found


class Budget:
    """The two accounts. They have no limit until `limit` sets one."""

    def __init__(self) -> None:
        self.limit(float("inf"))

    def limit(self, size: float) -> None:
        """Divide `size` bytes. The largest picture leaves a seventh free, so that small ones do not wait for it."""
        self.pictures = Account(size * 5 / 7, size * 4 / 7)
        self.inputs = Account(size * 2 / 7, size * 2 / 7)

    def for_pixels(self, count: int) -> int:
        """The bytes to set aside for decoding a picture, or as many as one request may have."""
        return int(min(self.pictures.largest, SMALL + BYTES_PER_PIXEL * count))

    def mask(self, width: int, height: int, make: Callable[[], np.ndarray]) -> np.ndarray:
        """The mask that `make` gives, paid for until the last reference to it is gone."""
        with ExitStack() as payment:
            payment.enter_context(self.inputs.taken(width * height, "the masks"))
            mask = make()
            pay_while_alive(mask, payment)
            return mask


def pay_while_alive(array: np.ndarray, payment: ExitStack) -> None:
    """Keep what `payment` has taken until `array` and all views of it are gone."""
    owner = array.base if isinstance(array.base, np.ndarray) else array
    weakref.finalize(owner, payment.pop_all().close)


BUDGET = Budget()
