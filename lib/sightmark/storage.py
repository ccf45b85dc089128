"""One way to reach files, on the driver and on executors: local paths, S3 and HDFS.

S3 takes its credentials, region and endpoint from the standard AWS environment variables,
profile or instance role. Hadoop's `fs.s3a.*` properties play no part.
"""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa
from pyarrow import fs
lazy import botocore.config
lazy import botocore.session
lazy from botocore.exceptions import BotoCoreError, ClientError

from sightmark.errors import InputError

TEMPORARY_PREFIX = ".sightmark-"
_S3_SCHEMES = ("s3", "s3a")


def absolute(location: str | Path) -> str:
    """An absolute local path, never URL-quoted, or an S3 or HDFS URI without a closing slash."""
    text = str(location)
    if not text:
        raise InputError("A location is empty. Give a path, or an s3a:// or hdfs:// URI.")
    if text.startswith("file:/"):
        return str(Path(unquote(urlsplit(text).path)))
    scheme, separator, rest = text.partition("://")
    if not separator or "/" in scheme:
        # Not resolve(): a photo's path should not change when a link above it is repointed.
        return os.path.abspath(Path(text).expanduser())  # noqa: PTH100
    if scheme not in (*_S3_SCHEMES, "hdfs"):
        raise InputError(
            f"{scheme}:// locations are not supported. Give a local path, or an s3a://, s3:// "
            "or hdfs:// URI."
        )
    bucket = rest.partition("/")[0]
    if scheme in _S3_SCHEMES and (not bucket or "@" in bucket):
        raise InputError(
            f"An S3 location is written {scheme}://BUCKET/PATH. Credentials belong in "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    return f"{scheme}://{rest.rstrip('/')}"


def is_local(uri: str) -> bool:
    return absolute(uri).startswith("/")


def filesystem(uri: str) -> tuple[fs.FileSystem, str]:
    """The file system that holds `uri`, shared within a process, and the path on it."""
    uri = absolute(uri)
    if uri.startswith("/"):
        return fs.LocalFileSystem(), uri
    scheme, _, rest = uri.partition("://")
    authority, _, path = rest.partition("/")
    if scheme in _S3_SCHEMES:
        return _s3(authority, _s3_endpoint()), rest
    return _hdfs(authority), f"/{path}"


def join(uri: str, *parts: str) -> str:
    return "/".join([uri.rstrip("/"), *(part.strip("/") for part in parts)])


def read_bytes(uri: str) -> bytes:
    system, path = filesystem(uri)
    with system.open_input_stream(path, compression=None) as stream:
        return stream.read()


def write_bytes(uri: str, data: bytes) -> None:
    """Creates or replaces a file. Readers never see a part of it."""
    system, path = filesystem(uri)
    if isinstance(system, fs.S3FileSystem):
        with open_output(uri) as stream:
            stream.write(data)
        return
    with _staged(uri, data) as staged:
        system.move(staged, path)
    _sync(system, Path(path).parent)


def create_if_absent(uri: str, data: bytes) -> bool:
    """Creates a whole file in one step. Of several callers at once, exactly one gets True."""
    system, path = filesystem(uri)
    if isinstance(system, fs.S3FileSystem):
        return _put_if_absent(uri, data)
    with _staged(uri, data) as staged:
        try:
            if isinstance(system, fs.LocalFileSystem):
                os.link(staged, path)
            else:
                # Arrow overwrites a file that is moved onto, but HDFS refuses a move into a
                # folder that has the name already.
                system.move(staged, str(Path(path).parent))
        except OSError:
            if system.get_file_info(path).is_file:
                return False
            raise
    _sync(system, Path(path).parent)
    return True


@contextmanager
def open_output(uri: str) -> Iterator[pa.NativeFile]:
    """A stream into a new file, which is on stable storage when the block ends."""
    system, path = filesystem(uri)
    if not isinstance(system, fs.S3FileSystem):
        system.create_dir(str(Path(path).parent))
    with system.open_output_stream(path, compression=None) as stream:
        yield stream
    _sync(system, Path(path))
    _sync(system, Path(path).parent)


def list_names(uri: str, recursive: bool = False) -> list[str]:
    """What a folder holds, relative to it and sorted; with `recursive`, its files only."""
    system, path = filesystem(uri)
    entries = system.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=recursive))
    return sorted(
        entry.path[len(path) :].lstrip("/") for entry in entries if entry.is_file or not recursive
    )


def delete(uri: str) -> None:
    """Removes a file, or a folder with its contents, if it is there."""
    system, path = filesystem(uri)
    kind = system.get_file_info(path).type
    if kind == fs.FileType.Directory:
        system.delete_dir(path)
    elif kind == fs.FileType.File:
        system.delete_file(path)


@contextmanager
def _staged(uri: str, data: bytes) -> Iterator[str]:
    """The path of a file of the same name that holds `data`, in a temporary folder beside `uri`."""
    parent, _, name = absolute(uri).rpartition("/")
    folder = f"{parent}/{TEMPORARY_PREFIX}{uuid.uuid4().hex}"
    try:
        with open_output(join(folder, name)) as stream:
            stream.write(data)
        yield filesystem(join(folder, name))[1]
    finally:
        delete(folder)


def _sync(system: fs.FileSystem, path: Path) -> None:
    if isinstance(system, fs.LocalFileSystem):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or None


@cache
def _s3(bucket: str, endpoint: str | None) -> fs.S3FileSystem:
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return fs.S3FileSystem(
        region=region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket)),
        endpoint_override=endpoint,
        allow_delayed_open=True,  # one request for a small file, not a multipart upload
    )


@cache
def _hdfs(authority: str) -> fs.FileSystem:
    try:
        return fs.FileSystem.from_uri(f"hdfs://{authority or 'default'}/")[0]
    except OSError as error:
        raise InputError(
            f"Cannot reach hdfs://{authority}: {error}. HDFS needs Hadoop's libhdfs: set "
            "JAVA_HOME, HADOOP_HOME and CLASSPATH=$(hadoop classpath --glob)."
        ) from error


@cache
def _s3_client(bucket: str, endpoint: str | None) -> Any:
    return botocore.session.get_session().create_client(
        "s3",
        region_name=_s3(bucket, endpoint).region,
        endpoint_url=endpoint,
        config=botocore.config.Config(
            retries={"mode": "standard"},
            request_checksum_calculation="when_required",
            s3={"addressing_style": "path" if endpoint else "auto"},
        ),
    )


def _put_if_absent(uri: str, data: bytes) -> bool:
    """Arrow has no conditional put, so this one request goes through botocore."""
    bucket, _, key = filesystem(uri)[1].partition("/")
    try:
        client = _s3_client(bucket, _s3_endpoint())
        client.put_object(Bucket=bucket, Key=key, Body=data, IfNoneMatch="*")
    except ClientError as error:
        code = error.response["Error"]["Code"]
        if code == "PreconditionFailed":
            return read_bytes(uri) == data  # a retry may have met our own first attempt
        if code == "ConditionalRequestConflict":
            return False
        raise OSError(f"Cannot write {uri}: {error}") from error
    except BotoCoreError as error:
        raise OSError(f"Cannot write {uri}: {error}") from error
    return True
