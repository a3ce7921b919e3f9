"""Reaching Elasticsearch: who calls, which node is asked, how long it may take, and what a failure means."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import cbor2
from elastic_transport import Serializer, Urllib3HttpNode
from elasticsearch import (
    ApiError,
    ConnectionTimeout,
    Elasticsearch,
    NotFoundError,
    SerializationError,
    SSLError,
    TransportError,
    UnsupportedProductError,
)
from elasticsearch.serializer import OrjsonSerializer

from indexer.engines.base import IndexLost
from indexer.errors import Unavailable

CBOR = "application/vnd.elasticsearch+cbor"  # binary JSON, in which searches are answered

TIMEOUT = 120  # seconds for a write, or for a read that is slow on every node; the client has none of its own
READ_TIMEOUT = 15  # seconds after which a read is sent to the next node
PROBE_TIMEOUT = 2  # seconds in which a node must answer an empty request
TRUSTED = 2  # seconds after an answer in which a node is not probed
REST, LONGEST_REST = 15, 120  # seconds for which a node that failed is passed over; each failure in a row doubles it

ELSEWHERE = "move the collection with `resight rebuild --engine URL` or `--engine embedded`"
WAIT = "run the command again once it is well; nothing is lost"

logging.getLogger("elastic_transport").setLevel(logging.ERROR)  # it logs a traceback for each retry


class _Cbor(Serializer):
    def loads(self, data: bytes) -> Any:
        try:
            return cbor2.loads(data)
        except cbor2.CBORDecodeError as error:
            raise SerializationError("the answer is not CBOR", errors=(error,)) from error


class _ProbedNode(Urllib3HttpNode):
    """One node of several. A timeout cannot tell a silent node from slow work, so an empty request goes first."""

    _answered = float("-inf")

    def perform_request(self, method: str, target: str, *arguments: Any, **named: Any) -> Any:
        if time.monotonic() - self._answered > TRUSTED:
            super().perform_request("HEAD", "/", headers=named["headers"], request_timeout=PROBE_TIMEOUT)
        response = super().perform_request(method, target, *arguments, **named)
        self._answered = time.monotonic()
        return response


class Connection:
    """To the nodes in `url`, which go by commas. A request that one fails or leaves unanswered goes to the next."""

    def __init__(self, url: str) -> None:
        self.url, nodes = url, url.split(",")
        self._has_spares = len(nodes) > 1
        password, certificate = os.environ.get("RESIGHT_ES_PASSWORD"), os.environ.get("RESIGHT_ES_CA")
        trust: dict[str, Any] = {"ca_certs": certificate} if certificate and url.startswith("https") else {}
        try:
            self.client = Elasticsearch(
                nodes,
                api_key=os.environ.get("RESIGHT_ES_API_KEY"),
                basic_auth=(os.environ.get("RESIGHT_ES_USER", "elastic"), password) if password else None,
                serializers={"application/json": OrjsonSerializer(), CBOR: _Cbor(), "application/cbor": _Cbor()},
                node_class=_ProbedNode if self._has_spares else Urllib3HttpNode,
                request_timeout=TIMEOUT,
                retry_on_timeout=self._has_spares,
                max_retries=len(nodes) + 1,
                dead_node_backoff_factor=REST,
                max_dead_node_backoff=LONGEST_REST,
                **trust,
            )
        except (ValueError, OSError) as error:
            raise Unavailable(f"cannot connect to Elasticsearch at {url}: {error}") from error
        self.quick = self.client.options(request_timeout=READ_TIMEOUT)  # for what is little work on any index

    def search(self, index: str, body: dict[str, Any], filter_path: str) -> dict[str, Any]:
        """The parts of the answer that `filter_path` names, from all shards.

        It soon gives up a node that falls silent. If all are that slow, it is the work, which gets more time.
        """
        request: dict[str, Any] = {
            "params": {"filter_path": filter_path, "allow_partial_search_results": False},
            "headers": {"content-type": "application/json", "accept": f"{CBOR}; compatible-with=8"},
            "body": body,
        }
        if self._has_spares:
            with suppress(ConnectionTimeout):
                return self.quick.perform_request("POST", f"/{index}/_search", **request).body
        return self.client.perform_request("POST", f"/{index}/_search", **request).body

    @contextmanager
    def explained(self, index: str = "") -> Iterator[None]:
        """Turns the client's errors into one line with a remedy."""
        try:
            yield
        except (UnsupportedProductError, SerializationError) as error:
            raise self._other_product() from error
        except ApiError as error:
            if error.status_code == 406 or "media_type_header" in str(error):  # it does not know version 8's JSON
                raise self._other_product() from error
            if isinstance(error, NotFoundError):
                raise IndexLost(f"{index} at {self.url}") if index else self._other_product() from error
            raise self.refusal(error.status_code, str(error)) from error
        except SSLError as error:
            raise Unavailable(
                f"TLS with Elasticsearch at {self.url} failed: name its authority's certificate in RESIGHT_ES_CA"
            ) from error
        except TransportError as error:
            raise Unavailable(
                f"cannot reach Elasticsearch at {self.url} ({type(error).__name__}): start it, or {ELSEWHERE}"
            ) from error

    def refusal(self, status: int, reason: str) -> Unavailable:
        """The error for an answer with this HTTP status."""
        if "cluster_block" in reason and status != 503:
            remedy = "the index is read-only, as it becomes when a disk is 95 % full; free space and run this again"
        elif status in (401, 403):
            remedy = "set RESIGHT_ES_API_KEY, or RESIGHT_ES_USER and RESIGHT_ES_PASSWORD"
        elif status in (408, 409, 429) or status >= 500:
            remedy = WAIT
        else:
            remedy = f"it will refuse this again, so mend that cause, or {ELSEWHERE}"
        cause = " ".join(reason.split())[:300]
        return Unavailable(f"Elasticsearch at {self.url} answered {status} ({cause}): {remedy}")

    def check_whole(self, response: Any) -> None:
        """Elasticsearch answers 200 with whatever its working shards have."""
        shards = response["_shards"]
        if shards["failed"] or shards["successful"] < shards["total"]:
            raise Unavailable(
                f"only {shards['successful']} of the index's {shards['total']} shards answer at {self.url}: {WAIT}"
            )

    def _other_product(self) -> Unavailable:
        return Unavailable(
            f"the server at {self.url} is not Elasticsearch 8 or 9, and no other will do, OpenSearch included: "
            "give --engine the URL of an Elasticsearch, or `embedded`"
        )
