"""The three requests that Resight makes of S3: list, head and get. boto3 finds the settings and credentials.

A failure becomes an `OSError` in our own words, since a library's or a server's may quote a credential."""

import errno
import os
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config
from cachetools import LRUCache, cached

from indexer.media.versions import ObjectVersion

PAGE = 1000  # keys in one answer, which is the most that S3 gives
CONNECT_SECONDS, READ_SECONDS = 5, 15  # with retries, both stay below the time that a decoder is allowed
CONNECTIONS = 32  # kept open, for as many threads
REST_SECONDS = 5.0  # for which a server that gave no answer is not asked, so that not every file waits out its retries
BODY_ATTEMPTS = 3  # boto3 repeats a request, but not an answer that breaks off

UNREACHABLE = "the S3 server cannot be reached"
REPLACED = "it changed while it was being read"
BROKEN_OFF = (exceptions.IncompleteReadError, exceptions.ResponseStreamingError, exceptions.ReadTimeoutError)
REFUSED_CREDENTIALS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken")


class _Server:
    """A client, and when its server last failed to answer."""

    def __init__(self) -> None:
        config = Config(
            connect_timeout=CONNECT_SECONDS,
            read_timeout=READ_SECONDS,
            max_pool_connections=CONNECTIONS,
            response_checksum_validation="when_required",  # some servers send the whole object's with a range
        )
        self.client = boto3.Session().client("s3", config=config)
        self.silent_at = -REST_SECONDS


@cached(LRUCache(1), lock=threading.Lock())
def _server(settings: frozenset[tuple[str, str]]) -> _Server:
    """One for all threads, until the `settings` in the environment change, as they may in a notebook."""
    return _Server()


def objects(bucket: str, prefix: str) -> Iterator[tuple[str, ObjectVersion]]:
    """The keys that start with `prefix`, a page at a time."""
    with _client() as client:
        pages = client.get_paginator("list_objects_v2").paginate(
            Bucket=bucket, Prefix=prefix, PaginationConfig={"PageSize": PAGE}
        )
        for page in pages:
            for entry in page.get("Contents", ()):
                yield entry["Key"], _version(entry["Size"], entry["LastModified"], entry.get("ETag", ""))


def has_keys(bucket: str, prefix: str) -> bool:
    """Whether any key starts with `prefix`."""
    with _client() as client:
        return bool(client.list_objects_v2(Bucket=bucket, Prefix=prefix, MaxKeys=1).get("Contents"))


def head(bucket: str, key: str) -> ObjectVersion:
    """The object's present version."""
    with _client() as client:
        answer = client.head_object(Bucket=bucket, Key=key)
    return _version(answer["ContentLength"], answer["LastModified"], answer.get("ETag", ""))


def get(bucket: str, key: str, version: ObjectVersion, start: int, end: int) -> bytes:
    """The bytes from `start` up to `end`, of this version and no other."""
    with _client() as client:
        for _ in range(BODY_ATTEMPTS):
            answer = client.get_object(Bucket=bucket, Key=key, Range=f"bytes={start}-{end - 1}")
            with closing(answer["Body"]) as body:
                if answer.get("ETag", "").strip('"') != version.etag:
                    raise OSError(errno.ESTALE, REPLACED)
                if answer["ContentLength"] != end - start:
                    raise OSError(errno.EIO, "the S3 server does not send the range that was asked for")
                try:
                    return body.read()
                except BROKEN_OFF:
                    continue
    raise ConnectionError(errno.ECONNRESET, "the S3 server keeps breaking off its answers")


def _version(size: int, modified: datetime, etag: str) -> ObjectVersion:
    return ObjectVersion(size, int(modified.timestamp()) * 10**9, etag.strip('"'))


@contextmanager
def _client() -> Iterator[Any]:
    """The client. Whatever goes wrong inside the block becomes an `OSError`."""
    settings = frozenset((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))
    try:
        server = _server(settings)
    except (exceptions.BotoCoreError, ValueError) as error:
        raise _unusable(error) from None
    if time.monotonic() - server.silent_at < REST_SECONDS:
        raise ConnectionError(errno.EHOSTUNREACH, UNREACHABLE)
    try:
        yield server.client
    except exceptions.SSLError:
        raise ConnectionError(errno.EPROTO, "the S3 server's certificate is not trusted: see AWS_CA_BUNDLE") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError):
        server.silent_at = time.monotonic()
        raise ConnectionError(errno.EHOSTUNREACH, UNREACHABLE) from None
    except exceptions.ClientError as error:
        raise _refusal(error.response) from None
    except exceptions.BotoCoreError as error:
        raise _unusable(error) from None


def _unusable(error: Exception) -> OSError:
    """For a request that was never sent."""
    _server.cache_clear()
    if isinstance(error, exceptions.NoCredentialsError | exceptions.PartialCredentialsError):
        cause = "there are no AWS credentials: set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    elif isinstance(error, exceptions.ProfileNotFound):
        cause = "the AWS profile does not exist: check AWS_PROFILE"
    elif isinstance(error, ValueError):
        cause = "the S3 endpoint or region is not valid: check AWS_ENDPOINT_URL and AWS_DEFAULT_REGION"
    else:
        cause = f"the AWS settings cannot be used ({type(error).__name__})"
    return OSError(errno.EINVAL, cause)


def _refusal(answer: dict[str, Any]) -> OSError:
    """An answer to `head` has only a status, and no code."""
    code, status = answer.get("Error", {}).get("Code"), answer["ResponseMetadata"]["HTTPStatusCode"]
    if code == "NoSuchBucket":
        return OSError(errno.ENXIO, "the bucket does not exist")
    if code == "InvalidObjectState":
        return OSError(errno.EAGAIN, "it is archived, and must be restored before it can be read")
    if status == 404:
        return FileNotFoundError(errno.ENOENT, "there is no such object")
    if status == 416:  # it has become shorter
        return OSError(errno.ESTALE, REPLACED)
    if code in REFUSED_CREDENTIALS or status in (400, 401, 403):
        _server.cache_clear()  # new credentials may have been saved since
        what = "the credentials" if code in REFUSED_CREDENTIALS else "access with these credentials"
        return PermissionError(errno.EACCES, f"the S3 server refuses {what} ({code or status})")
    return OSError(errno.EIO, f"the S3 server answers with an error ({code or status})")
