"""32 clients search a server on loopback while another process indexes into its collection.

    python -m benchmarks.soak DATA [--seconds 300]

Each client asks for a frame of the collection, and the answer is right if that frame is in the top three. A client
that is refused waits as long as `Retry-After` says. Linux only.
"""

import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import indexed, memory, options, print_markdown, source
from indexer.store.collection import Collection
from indexer.store.table import FrameTable
from scripts.resight_server import serving

CLIENTS, BATCH = 32, 10  # the indexer adds this many files a run


def main() -> None:
    parser = options(__doc__, ("logos", "scenes"))
    parser.add_argument("--seconds", type=float, default=300)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(indexed(given, given.sets[0]), Path(scratch, "collection"))
        table, outcomes = FrameTable.of(Collection(folder).catalog()), defaultdict(list)
        frames, added = table.sample_frames(100), iter(sorted(source(given, given.sets[1]).iterdir()))
        (growing := Path(scratch, "growing")).mkdir()

        def client(seed: int) -> None:
            chance = random.Random(seed)
            while (started := time.monotonic()) < deadline:
                frame, mode = chance.choice(frames), chance.choice(["hybrid", "bow", "cnn"])
                status, body = server.post("/api/search", {"examples": [{"image": frame}], "mode": mode, "top": 3})
                right = status == 200 and frame in [hit["frame"] for hit in body["hits"]]
                outcomes["right" if right else f"status {status}"].append(time.monotonic() - started)
                time.sleep(status in (429, 503))

        def index() -> None:
            while time.monotonic() < deadline:
                for path in (next(added) for _ in range(BATCH)):
                    (growing / path.name).symlink_to(path.resolve())
                subprocess.run(
                    [sys.executable, "-m", "cli", "index", growing, "-c", folder], capture_output=True, check=True
                )

        with serving(folder) as server, ThreadPoolExecutor(CLIENTS + 1) as threads:
            deadline, sizes = time.monotonic() + given.seconds, []
            tasks = [threads.submit(index), *(threads.submit(client, seed) for seed in range(CLIENTS))]
            for _ in range(10):
                time.sleep(given.seconds / 10)
                sizes.append(f"{memory(server.pid) / 1e9:.2f}")
            for task in tasks:
                task.result()
            print(
                f"frames: {len(table)} before, {server.request('GET', '/api/status')[1]['collection']['frames']} after"
            )
    print(f"the server's memory in GB, at each tenth of the time: {' '.join(sizes)}")
    rows = [[name, len(own), 1000 * statistics.median(own), 1000 * max(own)] for name, own in outcomes.items()]
    print_markdown(["answer", "requests", "median, ms", "longest, ms"], rows)


if __name__ == "__main__":
    main()
