"""A low-priority process that parses batches of transcripts. It ends with its input, so it never outlives the peer."""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from peer.capture.reading import Batch, ReadResult, read_batch

NICENESS = 5
LENGTH_BYTES = 4


def framed(value: Batch | list[ReadResult]) -> bytes:
    """Encode a message, with its length in front."""
    data = msgspec.msgpack.encode(value)
    return len(data).to_bytes(LENGTH_BYTES) + data


def main(log: Path) -> None:
    os.nice(NICENESS)
    gc.set_threshold(100_000)  # records come and go by the million, and form no cycles
    requests = sys.stdin.buffer
    results = sys.stdout.buffer
    sys.stdout = sys.stderr  # a library's print must not land among the results
    while length := int.from_bytes(requests.read(LENGTH_BYTES)):
        for group in read_batch(msgspec.msgpack.decode(requests.read(length), type=Batch), log):
            results.write(framed(group))
            results.flush()
        results.write(framed([]))  # ends the batch
        results.flush()


if __name__ == "__main__":
    with suppress(BrokenPipeError, KeyboardInterrupt):
        main(Path(sys.argv[1]))
