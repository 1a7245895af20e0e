"""The process that reads in bulk, at low priority. It ends when its input does, and so never outlives the peer."""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from peer.capture.reading import Batch, Step, read_batch

NICENESS = 5
LENGTH = 4


def framed(value: Batch | list[Step]) -> bytes:
    data = msgspec.msgpack.encode(value)
    return len(data).to_bytes(LENGTH) + data


def main(log: Path) -> None:
    os.nice(NICENESS)
    gc.set_threshold(100_000)  # records come and go by the million, and form no cycles
    batches, steps = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr  # a library's print must not land among the steps
    while length := int.from_bytes(batches.read(LENGTH)):
        for group in read_batch(msgspec.msgpack.decode(batches.read(length), type=Batch), log):
            steps.write(framed(group))
            steps.flush()
        steps.write(framed([]))
        steps.flush()


if __name__ == "__main__":
    with suppress(BrokenPipeError, KeyboardInterrupt):
        main(Path(sys.argv[1]))
