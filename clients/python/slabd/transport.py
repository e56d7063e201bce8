"""HTTP: kept connections, retries, and the server's errors as exceptions."""

import json
import os
import ssl
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from .errors import Error

NETWORK_ERRORS = (OSError, HTTPException)
RECONNECTS = 5  # in a row, without progress
REPEATABLE = ("where", "match")
COMPACT_JSON = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def segment(name: str) -> str:
    """A name as one segment of a path, so that no part of it can read as a route."""
    return quote(name, safe="").replace(".", "%2E" if name in (".", "..") else ".")


def spell(name: str, value: Any) -> Any:
    """A Python value as the server's parameter: part=(1, 4) is "1/4"."""
    if not isinstance(value, list | tuple) or name in (*REPEATABLE, "frames"):
        return value
    return {"part": "/", "split": ":"}.get(name, ",").join(map(str, value))


def with_query(path: str, **query: Any) -> str:
    given = {name: spell(name, value) for name, value in query.items() if value is not None}
    return f"{path}{'&' if '?' in path else '?'}{urlencode(given, doseq=True)}" if given else path


def refusal(reply: HTTPResponse) -> Error:
    """A proxy's error may be in any form."""
    detail = reply.reason
    with suppress(*NETWORK_ERRORS, ValueError, LookupError, TypeError):
        detail = json.loads(reply.read())["detail"]
    return Error(detail, reply.status)


class Retries:
    """Counts one request's failures, pauses after each, and raises when there are too many."""

    def __init__(self, transport: "Transport") -> None:
        self._url, self._breaks = transport.url, 0
        self._deadline = time.monotonic() + transport.timeout

    def after_break(self, cause: Exception) -> None:
        is_final = isinstance(cause, TimeoutError | ssl.SSLCertVerificationError)
        if is_final or self._breaks == RECONNECTS:
            raise Error(f"no whole reply from {self._url}: {cause!r}") from cause
        # The first break is most often a kept connection that the server has closed.
        time.sleep(0.1 * 2**self._breaks if self._breaks else 0)
        self._breaks += 1

    def after_refusal(self, reply: HTTPResponse) -> None:
        error, asked = refusal(reply), reply.headers.get("Retry-After", "")
        pause = int(asked) if asked.isdigit() else 1
        if reply.status != 503 or time.monotonic() + pause > self._deadline:
            raise error
        time.sleep(pause)


class Transport:
    """Any thread may use it. A copy in another process makes connections of its own."""

    def __init__(self, url: str, token: str | None, timeout: float, cafile: str | None) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self.timeout, self._token, self._cafile = timeout, token, cafile
        self._parts = urlsplit(self.url)
        if self._parts.scheme not in ("http", "https") or not self._parts.hostname:
            raise Error(f"{url!r} is not a URL such as http://lab:8420")
        self._idle: list[HTTPConnection] = []
        self._pid = os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return Transport, (self.url, self._token, self.timeout, self._cafile)

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        idle, self._idle = getattr(self, "_idle", []), []
        for connection in idle:
            connection.close()

    def _connect(self) -> HTTPConnection:
        if self._parts.scheme == "http":
            return HTTPConnection(self._parts.netloc, timeout=self.timeout)
        trust = ssl.create_default_context(cafile=self._cafile)
        return HTTPSConnection(self._parts.netloc, timeout=self.timeout, context=trust)

    def _take(self) -> HTTPConnection:
        if self._pid != os.getpid():  # after a fork, those are the parent's
            self._pid = os.getpid()
            self.close()
        try:
            return self._idle.pop()
        except IndexError:
            return self._connect()

    def release(self, connection: HTTPConnection, reply: HTTPResponse) -> None:
        """Keeps the connection if its reply has been read to the end."""
        if reply.isclosed() and not reply.length:
            self._idle.append(connection)
        else:
            reply.close()
            connection.close()

    def _headers(self, extra: Mapping[str, str]) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._token}", **extra} if self._token else dict(extra)

    def begin(
        self,
        retries: Retries,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: Mapping[str, str] = {},
    ) -> tuple[HTTPConnection, HTTPResponse]:
        """The head of a successful reply, to a request that may safely be sent again."""
        while True:
            connection = None
            try:
                connection = self._take()
                connection.request(method, self._parts.path + path, body, self._headers(headers))
                reply = connection.getresponse()
            except NETWORK_ERRORS as cause:
                if connection:
                    connection.close()
                retries.after_break(cause)
                continue
            if reply.status < 300:
                return connection, reply
            try:
                retries.after_refusal(reply)
            finally:
                self.release(connection, reply)

    def fetch(
        self, path: str, body: Any = None, method: str | None = None
    ) -> tuple[bytearray, HTTPResponse]:
        """A whole reply. With a `body`, which is sent as JSON, the method is POST by default."""
        text = None if body is None else COMPACT_JSON.encode(body).encode()
        retries = Retries(self)
        while True:
            connection, reply = self.begin(
                retries, method or ("POST" if text else "GET"), path, text
            )
            try:
                if not reply.length:
                    return bytearray(reply.read()), reply
                content = bytearray(reply.length)
                rest = memoryview(content)
                while rest:
                    rest = rest[read_some(reply, rest) :]
                return content, reply
            except NETWORK_ERRORS as cause:
                reply.length = reply.length or 1  # so that the connection is not kept
                retries.after_break(cause)
            finally:
                self.release(connection, reply)

    def json(self, path: str, body: Any = None, method: str | None = None) -> Any:
        return parse_json(self.fetch(path, body, method)[0])

    def items(self, path: str, **query: Any) -> Iterator[Any]:
        """Every item of a list, a page at a time."""
        url = with_query(path, **{"limit": 10_000, **query})
        while url:
            page = self.json(url)
            yield from page["items"]
            url = page["next"]

    def send(self, path: str, pieces: Iterable[bytes], size: int | None) -> Any:
        """Streams a body, once. It waits to be invited, so a 503 uses none of the pieces."""
        length = {"Transfer-Encoding": "chunked"} if size is None else {"Content-Length": str(size)}
        retries = Retries(self)
        while True:
            connection, is_invited = self._connect(), False
            try:
                connection.putrequest("POST", self._parts.path + path)
                for header in self._headers({"Expect": "100-continue", **length}).items():
                    connection.putheader(*header)
                connection.endheaders()
                with HTTPResponse(connection.sock) as reply:
                    is_invited = reply.fp.peek(12)[9:12] == b"100"
                    if is_invited:
                        send_pieces(connection, pieces, is_chunked=size is None)
                    reply.begin()
                    if reply.status < 300:
                        return parse_json(reply.read())
                    if is_invited:
                        raise refusal(reply)
                    retries.after_refusal(reply)
            except NETWORK_ERRORS as cause:
                if is_invited:
                    raise Error(f"the upload broke off, and may be lost: {cause!r}") from cause
                retries.after_break(cause)
            finally:
                connection.close()


def send_pieces(connection: HTTPConnection, pieces: Iterable[bytes], is_chunked: bool) -> None:
    """If `pieces` raises, the body has no end, and the server keeps none of it."""
    for piece in filter(None, pieces):
        connection.send(b"%x\r\n%b\r\n" % (len(piece), piece) if is_chunked else piece)
    if is_chunked:
        connection.send(b"0\r\n\r\n")


def read_some(reply: HTTPResponse, into: memoryview) -> int:
    if count := reply.readinto(into):
        return count
    raise ConnectionError("the reply was cut short")


def parse_json(text: bytes | bytearray) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise Error(f"the reply is not JSON; is this slabd? {bytes(text[:80])!r}") from None
