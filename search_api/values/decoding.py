"""Decoding the images that questions are about.

A command decodes in its own process. A server, inside `isolated`, hands each image to a warm worker process, which the
system holds to the memory that the budget has granted. So a decoder that crashes, hangs or swells costs one request.
"""

import os
import queue
import resource
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from indexer.errors import NotMedia, TooLarge, Unreadable
from indexer.media.isolation import Stalled, Worker
from indexer.media.photos import opened, read_photo, shown_size
from indexer.media.picture import Picture, jpeg
from search_api.values.budget import BUDGET, MB, REMEDY, SMALL, pay_while_alive

Source = Path | bytes

WARM_WORKERS = 2  # started with the server; the others start when they are first needed
HEADER_PIXELS = 6_000_000  # reading a header is paid for like such a picture, since some formats allocate or decode
WEBP_BYTES = 16  # for each pixel at the least: the decoder keeps two canvases, and Pillow makes two copies
THREAD_STACK = 8 * MB  # counts against a process's limit though hardly used, and some decoders start one for each core
STRIP = 4 * MB  # pixels come back in pieces, so that neither process holds a second copy

_idle: queue.LifoQueue[Worker] | None = None  # None outside a server


@contextmanager
def isolated(workers: int, memory: int) -> Iterator[None]:
    """For the block, this process decodes in at most `workers` others, and under a budget of `memory` bytes."""
    global _idle
    team = [Worker() for _ in range(workers)]
    try:
        BUDGET.limit(memory)
        _idle = queue.LifoQueue()
        for worker in team[WARM_WORKERS:]:
            _idle.put(worker)
        for worker in team[:WARM_WORKERS]:
            _ask(worker, memory, _pixels, jpeg(np.zeros((8, 8, 3), np.uint8)), None)
            _idle.put(worker)
        yield
    finally:
        _idle = None
        BUDGET.limit(float("inf"))
        for worker in team:
            worker.close()


def read_size(source: Source) -> tuple[int, int]:
    """Width and height as a viewer shows the image."""
    width, height, least = decode(HEADER_PIXELS, _header, source).tolist()
    if least > BUDGET.pictures.largest:
        raise TooLarge(_past_budget(f"decoding these {width}×{height} pixels takes {least // MB:,} MB"))
    return width, height


def read_format(source: Source) -> str:
    """Pillow's name for the image's format."""
    return decode(HEADER_PIXELS, _format, source).item()


def read_picture(source: Source, width: int, height: int, longest: int | None) -> Picture:
    """An image whose size is known, reduced until its longer side is at most `longest`."""
    return Picture(decode(width * height, _pixels, source, longest), width, height)


def decode(pixels: int, decoder: Callable[..., np.ndarray], source: Source, *arguments: Any) -> np.ndarray:
    """What `decoder`, a function at the top of a module, makes of an image that has this many pixels."""
    if _idle is None:
        return decoder(source, *arguments)
    expected, most = BUDGET.for_pixels(pixels), int(BUDGET.pictures.largest)
    if expected < most:
        try:
            return _decode_within(_idle, expected, decoder, source, *arguments)
        except (NotMedia, Stalled):
            raise
        except Unreadable:  # decoders report a lack of memory as they report damage, so only a second try can tell
            return _decode_within(_idle, most, decoder, source, *arguments)
    try:
        return _decode_within(_idle, most, decoder, source, *arguments)
    except Unreadable as error:
        raise TooLarge(_past_budget(f"{pixels / 1e6:.0f} megapixels could not be decoded ({error})")) from error


def _past_budget(cause: str) -> str:
    return f"{cause}, and one image may take {BUDGET.pictures.largest / MB:,.0f} MB: {REMEDY}"


def _decode_within(idle: queue.LifoQueue[Worker], memory: int, *call: Any) -> np.ndarray:
    with ExitStack() as payment:
        payment.enter_context(BUDGET.pictures.taken(memory, "the pictures"))
        worker = idle.get()
        try:
            array = _ask(worker, memory, *call)
        finally:
            idle.put(worker)
        if array.ndim == 3 and array.nbytes > SMALL:  # whoever crops or encodes a picture makes copies of it
            pay_while_alive(array, payment)
        return array


def _ask(worker: Worker, memory: int, *call: Any) -> np.ndarray:
    answers = worker.stream(_answer, memory, *call)
    array = np.empty(*next(answers))
    flat, filled = array.reshape(-1), 0
    for strip in answers:
        flat[filled : filled + len(strip)] = strip
        filled += len(strip)
    return array


def _answer(memory: int, decoder: Callable[..., np.ndarray], *arguments: Any) -> Iterator[Any]:
    """In the worker: the array's shape and type, and then its values."""
    with _growing_by_at_most(memory):
        array = decoder(*arguments)
    yield array.shape, array.dtype
    flat = array.reshape(-1)
    for start in range(0, len(flat), STRIP):
        yield flat[start : start + STRIP]


@contextmanager
def _growing_by_at_most(memory: int) -> Iterator[None]:
    before = resource.getrlimit(resource.RLIMIT_DATA)
    if sys.platform == "linux":  # elsewhere the limit leaves out large allocations
        in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        limit = in_use + memory + THREAD_STACK * (os.cpu_count() or 1)
        if before[0] == resource.RLIM_INFINITY or limit < before[0]:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def _header(source: Source) -> np.ndarray:
    """Width, height, and the bytes that decoding is known to need."""
    with opened(source) as image:
        width, height = shown_size(image)
        return np.array([width, height, WEBP_BYTES * width * height if image.format == "WEBP" else 0])


def _format(source: Source) -> np.ndarray:
    with opened(source) as image:
        return np.array([str(image.format)])


def _pixels(source: Source, longest: int | None) -> np.ndarray:
    return read_photo(source, longest).pixels
