"""Rewriting Lucene's segments in Elasticsearch: to erase deleted documents, and to compact an index."""

import math
import time

from elasticsearch import Elasticsearch

MERGE_TIMEOUT = 3600  # seconds; erasing one document rewrites its whole segment, of up to 5 GB
EXPUNGE_ALL = {"merge.policy.expunge_deletes_allowed": 0}  # by default a segment may keep a tenth of deleted documents
SEGMENT_FRAMES = 100_000  # about the 5 GB to which Elasticsearch lets a segment grow
HISTORY_SECONDS = 70  # Elasticsearch looks every 30 seconds for history that no replica needs


def expunge(client: Elasticsearch, index: str) -> None:
    """Erase deleted documents from Lucene's files, where they would stay until a merge came by.

    Elasticsearch keeps what was written in the last 30 seconds for its replicas, so that waits for a later merge.
    """
    client.indices.put_settings(index=index, settings=EXPUNGE_ALL)
    client.indices.flush(index=index)
    _patient(client).indices.forcemerge(index=index, only_expunge_deletes=True)
    client.indices.refresh(index=index)


def compact(client: Elasticsearch, index: str, frames: int) -> None:
    """Merge an index into the fewest segments, since a search pays for each token and each graph in every segment.

    This also halves its size. Elasticsearch keeps each document's JSON as history for its replicas, and only a merge
    that comes after they have caught up leaves that out.
    """
    deadline = time.monotonic() + HISTORY_SECONDS
    while keeps_history(client, index) and time.monotonic() < deadline:
        time.sleep(1)
    shards = client.cluster.health(index=index)["active_primary_shards"]
    segments = math.ceil(frames / max(1, shards) / SEGMENT_FRAMES)
    _patient(client).indices.flush(index=index)
    _patient(client).indices.forcemerge(index=index, max_num_segments=segments)
    client.indices.refresh(index=index)


def keeps_history(client: Elasticsearch, index: str) -> bool:
    """Whether any shard still holds on to a write, in case a replica should ask for it."""
    shards = client.indices.stats(index=index, metric="docs", level="shards")["indices"][index]["shards"]
    return any(
        lease["retaining_seq_no"] <= copy["seq_no"]["max_seq_no"]
        for copies in shards.values()
        for copy in copies
        for lease in copy["retention_leases"]["leases"]
    )


def _patient(client: Elasticsearch) -> Elasticsearch:
    return client.options(request_timeout=MERGE_TIMEOUT, retry_on_timeout=False)
