"""Reads arrays from slabd as a training loop would."""

import time

from safetensors.numpy import load

from tests.bench.report import require
from tests.support.selection import next_link


def read_pages(server, path, load=load, **query):
    """Every page of a selection, as arrays."""
    reply = server.get(path, format="safetensors", **query)
    while True:
        require(reply.status == 200, f"a page failed: {reply.body[:300]}")
        yield load(reply.body)
        if not (link := next_link(reply)):
            return
        reply = server.get(link)


def count_frames(pages):
    return sum(len(page["energy"]) for page in pages)


def timed(work, *arguments):
    """Its result, and the seconds that it took."""
    start = time.perf_counter()
    result = work(*arguments)
    return result, time.perf_counter() - start
