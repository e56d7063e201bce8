"""Where everything starts: a server, what it holds, and adding to it."""

import io
import os
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .arrays import parse_safetensors
from .errors import Error
from .extxyz import pieces_of
from .frames import Dataset, Frames, Selection
from .models import Model
from .transport import Transport, parse_json, segment, spell, with_query

FILE_PIECE_BYTES = 1 << 20


def connect(
    url: str | None = None,
    token: str | None = None,
    *,
    timeout: float = 300,
    cafile: str | os.PathLike[str] | None = None,
) -> "Server":
    """A handle on the server at `url`, by default SLABD_URL or else localhost.

    `token` is SLABD_TOKEN by default. `timeout` bounds, in seconds, each silence of the server, and
    the retries of a request while it is busy. `cafile` replaces the system's TLS authorities."""
    url = url or os.environ.get("SLABD_URL") or "http://localhost:8420"
    token = token or os.environ.get("SLABD_TOKEN")
    authorities = None if cafile is None else os.fspath(cafile)
    return Server(Transport(url, token and token.strip(), timeout, authorities))


def pieces_of_file(file: io.BufferedReader, size: int | None) -> Iterator[bytes]:
    """Stops at `size`, since the file may be growing."""
    done = 0
    while piece := file.read(min(FILE_PIECE_BYTES, size - done) if size else FILE_PIECE_BYTES):
        done += len(piece)
        yield piece
    if size and done < size:
        raise Error(f"{file.name} became shorter while it was being sent")


class Server:
    """Any thread may use it, and it can be pickled. Make one with connect()."""

    def __init__(self, transport: Transport) -> None:
        self._transport, self.url = transport, transport.url

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<slabd.Server {self.url}>"

    def close(self) -> None:
        """Closes the idle connections. A later request makes a new one."""
        self._transport.close()

    def get(self, path: str) -> Any:
        """Any GET of the API: JSON parsed, NPY as an array, safetensors as a dict, else bytes."""
        content, reply = self._transport.fetch(path)
        match reply.headers.get_content_type():
            case "application/json":
                return parse_json(content)
            case "application/x-npy":
                return np.load(io.BytesIO(content))
            case "application/x-safetensors":
                return parse_safetensors(content)[0]
        return bytes(content)

    def items(self, path: str, **query: Any) -> list[Any]:
        """Every item of one of the API's lists, such as "/v1/models"."""
        return list(self._transport.items(path, **query))

    def model(self, name: str, version: str | None = None) -> Model:
        """The model as it is now, or only if it has that `version`."""
        return Model(self._transport, name, version)

    def frames(
        self, *, fields: Sequence[str] | None = None, dtype: Any = None, **selection: Any
    ) -> Frames:
        """The frames that match now, such as `where="forces", split="0:0.9"`."""
        return Selection(self._transport, selection, fields, dtype)

    def dataset(
        self,
        name: str,
        version: str | None = None,
        *,
        fields: Sequence[str] | None = None,
        dtype: Any = None,
    ) -> Dataset:
        """A dataset that freeze() made, or only if its digest is `version`."""
        entry = self._transport.json(with_query(f"/v1/datasets/{segment(name)}", version=version))
        return Dataset(self._transport, entry, fields, dtype)

    def freeze(self, name: str, **selection: Any) -> Dataset:
        """Keeps the frames that match now as a dataset. It also takes a `description`."""
        body = {key: spell(key, value) for key, value in selection.items() if value is not None}
        entry = self._transport.json(f"/v1/datasets/{segment(name)}", body, "PUT")
        return Dataset(self._transport, entry, None, None)

    def upload(
        self,
        name: str,
        source: str | os.PathLike[str] | Iterable[Any],
        append: bool = False,
        *,
        replace: bool = False,
        **options: Any,
    ) -> Any:
        """Ingests a file, or any `ase.Atoms`, and returns the job once it is done.

        `options` are an ingest's, such as `energy_key`. The job's warnings become Python's."""
        if append or replace:
            options["if_exists"] = "append" if append else "replace"
        path = with_query("/v1/ingest", name=name, **options)
        if isinstance(source, str | os.PathLike):
            job = self._send_file(path, source)
        else:
            images: Any = [source] if hasattr(source, "get_chemical_symbols") else source
            job = self._transport.send(path, pieces_of(images), None)
        return self._await(job)

    def _send_file(self, path: str, source: str | os.PathLike[str]) -> Any:
        """A stated size lets the server refuse a file that is too large before it is sent."""
        try:
            with open(source, "rb") as file:
                size = os.fstat(file.fileno()).st_size or None  # a pipe has none
                return self._transport.send(path, pieces_of_file(file, size), size)
        except OSError as cause:
            raise Error(f"cannot read {os.fspath(source)}: {cause.strerror}") from cause

    def _await(self, job: Any) -> Any:
        pause = 0.02
        while job["state"] in ("queued", "running"):
            time.sleep(pause)
            pause = min(1, pause * 1.3)
            job = self._transport.json(job["url"])
        files = job.get("files", [])
        if job["state"] != "done":
            causes = [
                job["error"],
                *(file.get("error") for file in files),
                f"the job is {job['state']}",
            ]
            raise Error(next(filter(None, causes)), 422)
        for warning in (warning for file in files for warning in file.get("warnings", [])):
            warnings.warn(warning, stacklevel=3)
        return job
