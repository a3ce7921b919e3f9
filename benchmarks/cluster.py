"""A team's set-up on one machine: two writers, two servers, and three Elasticsearch nodes of which one is killed.

    python -m benchmarks.cluster DATA

The node that is killed is the elected master. Both servers must give the same hits as before, and then see a new file.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

from benchmarks.common import options, resight, source
from scripts.elasticsearch_server import Node
from scripts.resight_server import serving


def ask(node: Node, path: str) -> dict | list:
    with urllib.request.urlopen(f"{node.url}/{path}") as response:
        return json.load(response)


def start_cluster(stack: ExitStack) -> list[Node]:
    names = ["a", "b", "c"]
    nodes = [
        Node(Path(stack.enter_context(tempfile.TemporaryDirectory())), {"node.name": name}, "512m") for name in names
    ]
    seeds = [f"127.0.0.1:{node.settings['transport.port']}" for node in nodes]
    for node in nodes:
        node.settings |= {"discovery.type": "multi-node", "discovery.seed_hosts": json.dumps(seeds)}
        node.settings["cluster.initial_master_nodes"] = json.dumps(names)
        node.start()
        stack.callback(node.stop)
    for node in nodes:
        node.wait()
    return nodes


def main() -> None:
    given = options(__doc__, ("scenes",)).parse_args()
    *first, later = sorted(source(given, given.sets[0]).iterdir())[:25]
    with ExitStack() as stack:
        nodes, scratch = start_cluster(stack), Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (media := scratch / "media").mkdir()
        for path in first:
            shutil.copy(path, media)
        index = ["index", media, "-c", scratch / "collection", "--engine", ",".join(node.url for node in nodes)]
        environment = os.environ | {"RESIGHT_ES_SHARDS": "3"}
        writers = [
            subprocess.Popen([sys.executable, "-m", "cli", *index, "--shard", s], env=environment)
            for s in ("1/2", "2/2")
        ]
        assert [writer.wait() for writer in writers] == [0, 0]
        assert not ask(nodes[0], "_cluster/health?wait_for_status=green")["timed_out"]
        servers = [stack.enter_context(serving(scratch / "collection")) for _ in range(2)]
        question = {"examples": [{"image": servers[0].upload(first[0].read_bytes())}], "top": 100}
        hits = servers[0].search(question)
        assert len(hits) == len(first) and hits[0]["path"] == first[0].name and servers[1].search(question) == hits

        master = ask(nodes[0], "_cat/master?format=json")[0]["node"]
        next(node for node in nodes if node.settings["node.name"] == master).stop()
        killed, statuses = time.monotonic(), []
        while statuses[-6:] != [200] * 6 and len(statuses) < 200:
            status, body = servers[len(statuses) % 2].post("/api/search", question)
            assert status == 503 or body["hits"] == hits
            statuses.append(status)
        print(f"statuses in the {time.monotonic() - killed:.1f} s after the master was killed: {statuses}")

        shutil.copy(later, media)
        resight(*index)
        question = {"examples": [{"image": servers[1].upload(later.read_bytes())}]}
        assert [server.search(question)[0]["path"] for server in servers] == [later.name] * 2
        print("a file that was indexed with one node down is found through both servers")


if __name__ == "__main__":
    main()
