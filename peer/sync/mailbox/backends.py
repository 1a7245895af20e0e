"""The stores that can hold a mailbox: a folder, or an S3 bucket. Every call blocks, so make it on a thread."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, TYPE_CHECKING, Protocol
from urllib.parse import urlsplit

from crdt.errors import BadArguments, PeerError
from peer.sync.mailbox.state import MailboxAddress

if TYPE_CHECKING:
    from obstore.store import S3Credential

S3 = "s3://"
OBJECT_NAME = re.compile(r"[0-9a-f]{28}\.(bundle|heads)")  # anything else there is somebody else's
CREDENTIALS = {
    "access_key_id": "AWS_ACCESS_KEY_ID",
    "secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "session_token": "AWS_SESSION_TOKEN",
}

Read = Callable[[int], bytes]


class MailboxUnavailable(PeerError):
    """The folder or bucket cannot be read or written."""


class ObjectStore(Protocol):
    """Objects by name, which are written once and never changed."""

    def sizes(self) -> dict[str, int]: ...
    def reader(self, name: str) -> Read: ...
    def put(self, name: str, file: IO[bytes]) -> None: ...
    def delete(self, name: str) -> None: ...


def bucket_address(location: str, endpoint: str, region: str, environment: Mapping[str, str]) -> MailboxAddress:
    """Return a bucket's address, checked and completed from the AWS variables in the caller's environment."""
    endpoint = endpoint or environment.get("AWS_ENDPOINT_URL_S3") or environment.get("AWS_ENDPOINT_URL", "")
    region = region or environment.get("AWS_REGION") or environment.get("AWS_DEFAULT_REGION") or "us-east-1"
    hint = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for this command."
    if "@" in location + endpoint or "?" in location + endpoint:
        raise BadArguments("Credentials cannot be part of an address.", hint=hint)
    if not re.fullmatch(r"s3://[\w.-]+(/[\w./-]*)?", location):
        raise BadArguments("A bucket is given as s3://BUCKET or s3://BUCKET/FOLDER.")
    if endpoint and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
        raise BadArguments("An endpoint is given as https://HOST or http://HOST:PORT.")
    credentials = {key: environment[name].strip() for key, name in CREDENTIALS.items() if environment.get(name)}
    if not {"access_key_id", "secret_access_key"} <= credentials.keys():
        raise PeerError("There are no credentials for the bucket.", hint=hint)
    if not all(value.isascii() and value.isprintable() and value for value in credentials.values()):
        raise PeerError("The credentials hold characters that no key has.", hint=hint)
    return MailboxAddress(location.rstrip("/"), None, endpoint.rstrip("/"), region, credentials)


def backend_for(address: MailboxAddress) -> ObjectStore:
    return BucketStore(address) if address.location.startswith(S3) else FolderStore(Path(address.location))


class FolderStore:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            hint = "Check that it is mounted, writable and not full."
            raise MailboxUnavailable(f"{self.path} cannot be used: {error.strerror}.", hint=hint) from error

    def sizes(self) -> dict[str, int]:
        sizes = {}
        with self._reporting_errors(), os.scandir(self.path) as listing:
            for file in listing:
                with suppress(FileNotFoundError):  # another member has just cleared it away
                    if OBJECT_NAME.fullmatch(file.name) and file.is_file(follow_symlinks=False):
                        sizes[file.name] = file.stat().st_size
        return sizes

    def reader(self, name: str) -> Read:
        """Return a function that reads an object's next bytes. An object that has been deleted reads as ended."""
        offset = 0

        def read(size: int) -> bytes:
            nonlocal offset
            with self._reporting_errors():
                try:
                    with (self.path / name).open("rb") as file:
                        data = os.pread(file.fileno(), size, offset)
                except FileNotFoundError:  # another member has just cleared it away
                    return b""
            offset += len(data)
            return data

        return read

    def put(self, name: str, file: IO[bytes]) -> None:
        """Write a new object. A crash may leave half of it, which readers must expect in a synced folder anyway."""
        with self._reporting_errors():
            try:
                with (self.path / name).open("xb") as copy:
                    shutil.copyfileobj(file, copy)
                    copy.flush()
                    os.fsync(copy.fileno())
            except OSError:
                (self.path / name).unlink(missing_ok=True)
                raise

    def delete(self, name: str) -> None:
        with self._reporting_errors():
            (self.path / name).unlink(missing_ok=True)


class BucketStore:
    def __init__(self, address: MailboxAddress) -> None:
        try:
            from obstore.store import S3Store
        except ImportError as error:
            hint = "Run Peer's install.sh again, with `--s3`."
            raise PeerError("This Peer was installed without support for S3.", hint=hint) from error
        self.address = address
        url = urlsplit(address.location)
        keys = address.credentials
        endpoint = address.endpoint or f"https://s3.{address.region}.amazonaws.com"
        credential: S3Credential = {
            "access_key_id": keys["access_key_id"],
            "secret_access_key": keys["secret_access_key"],
            "token": keys.get("session_token"),
            "expires_at": None,
        }
        with self._reporting_errors():
            self.store = S3Store(
                url.netloc,
                prefix=url.path.strip("/") or None,
                # Some stores lack the call that deletes in bulk, and what is forgotten must go from them too.
                config={"endpoint": endpoint, "region": address.region, "disable_bulk_delete": True},
                client_options={"allow_http": endpoint.startswith("http://"), "timeout": timedelta(minutes=5)},
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=20)},
                # With a provider of our own, obstore looks for credentials nowhere else.
                credential_provider=lambda: credential,
            )

    def _reporting_errors(self) -> AbstractContextManager[None]:
        return _without_credentials(self.address)

    def sizes(self) -> dict[str, int]:
        with self._reporting_errors():
            listing = self.store.list_with_delimiter()["objects"]
        return {file["path"]: file["size"] for file in listing if OBJECT_NAME.fullmatch(file["path"])}

    def reader(self, name: str) -> Read:
        def download() -> Iterator[bytes]:
            try:
                yield from map(bytes, self.store.get(name).stream(min_chunk_size=1 << 20))
            except FileNotFoundError:
                return

        chunks = download()
        buffer = bytearray()

        def read(size: int) -> bytes:
            with self._reporting_errors():
                while len(buffer) < size and (chunk := next(chunks, b"")):
                    buffer.extend(chunk)
            data = bytes(buffer[:size])
            del buffer[:size]
            return data

        return read

    def put(self, name: str, file: IO[bytes]) -> None:
        with self._reporting_errors():
            self.store.put(name, file, max_concurrency=2)

    def delete(self, name: str) -> None:
        with self._reporting_errors():
            self.store.delete(name)


@contextmanager
def _without_credentials(address: MailboxAddress) -> Iterator[None]:
    """Turn a bucket's errors into `MailboxUnavailable`, with the credentials taken out.

    An error may quote the request, so the original is not kept as the cause.
    """
    from obstore.exceptions import BaseError

    try:
        yield
    except (BaseError, OSError, ValueError) as error:
        text = str(error).partition("\n\nDebug source")[0]
        for value in address.credentials.values():
            text = text.replace(value, "…")
        code = re.search(r"<Code>(\w+)</Code>", text)
        if "error sending request" in text:
            text = "the store does not answer."
        hint = "Check the endpoint and the bucket. `peer mailbox add` again takes new credentials."
        raise MailboxUnavailable(
            f"{address.location} cannot be used: {code[1] if code else text[:300]}", hint=hint
        ) from None
