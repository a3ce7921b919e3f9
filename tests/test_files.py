import ast
import gc
import sys
import time

import numpy as np

from indexer.parallel import each
from indexer.store.files import read_arrays, write_arrays


def test_arrays_are_read_by_many_threads_while_garbage_is_collected(tmp_path):
    """A collection that lets another thread in while a header is parsed made Python 3.11.7 raise SystemError."""

    def give_way(*_):
        if sys._getframe(1).f_code.co_filename == ast.__file__:
            time.sleep(0.001)

    write_arrays(tmp_path / "a.npz", {"numbers": np.arange(5)}, compressed=True)
    thresholds = gc.get_threshold()
    gc.callbacks.append(give_way)
    gc.set_threshold(1, 10**9)
    try:
        found = each(read_arrays, [tmp_path / "a.npz"] * 200)
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(give_way)
    assert [own["numbers"].tolist() for own in found] == [[0, 1, 2, 3, 4]] * 200
