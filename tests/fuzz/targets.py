"""What the fuzzer runs. Each target takes any bytes, and may raise nothing but `Malformed`."""

import asyncio
import random
from contextlib import suppress
from functools import cache
from io import BytesIO
from unittest.mock import patch

import msgspec
from msgspec.msgpack import encode

from crdt import bundle
from crdt.body import compress, decode, decompress, pack
from crdt.entry import PERSONAL, Draft, Signed, new_subject, sign, verify
from crdt.erasure import SCRUB, Tombstone
from crdt.errors import Malformed
from crdt.exchange import Exchange
from crdt.forgetting import tombstones
from crdt.frames import decode_frame, encode_frame
from crdt.items import NOTE, edit_item, read_item
from crdt.membership import revocations, written_after_revocation
from crdt.replay import Update
from crdt.roster import STATEMENTS
from crdt.scrubs import scrubbing
from crdt.secrets import FINGERPRINT, FINGERPRINTS, fingerprint_of
from peer.sync.mailbox.bundles import read_bundle
from tests.support.logs import memory_log, paired, sync, write

KINDS = [*STATEMENTS, "tombstone", "unforget", SCRUB, FINGERPRINT, NOTE, "text"]
run = asyncio.new_event_loop().run_until_complete


@cache
def sample_logs():
    """Return a log, a paired log with new entries of every kind, and the frames that a sync of the two would send."""

    async def build():
        here, there, lost = await paired("here", "there", "lost")
        await write(here, "own")
        await sync(here, there)
        await there.append(revocations(there, lost.me, PERSONAL))
        await there.append([Draft(NOTE, new_subject(), edit_item([], 1, "a note", {"tag/a": True}, 1))])
        gone = await write(there, "gone")
        await there.append(tombstones(there, gone.header.subject, Tombstone("text", 0)))
        with_secret = await write(there, "holds a secret")
        await there.append([Draft(FINGERPRINT, FINGERPRINTS, pack(fingerprint_of(b"secret", 0)))])
        await there.append(scrubbing(there, with_secret.header.subject, there.fingerprints, 0).drafts)
        frames = await sync(await memory_log("here", copy_of=here), there)
        return here, there, frames

    with patch("os.urandom", random.Random(0).randbytes), patch("time.time_ns", lambda: 10**18):
        return run(build())


def fresh_log():
    """Return a copy of the receiving log, so that no input affects the next."""
    here, _, _ = sample_logs()
    return run(memory_log("here", copy_of=here))


def fuzz_frames(data):
    """Read the data as a list of frames from a member, and give them to an exchange one after another."""
    _, there, _ = sample_logs()
    with suppress(Malformed):
        frames = [decode_frame(bytes(raw)) for raw in decode(data, list[msgspec.Raw])[:32]]
        exchange = Exchange(fresh_log(), there.me)
        for frame in frames:
            with suppress(Malformed):
                for answer in run(exchange.receive(frame)):
                    decode_frame(encode_frame(answer))


def fuzz_entry(data):
    """Read the data as an encoded entry, and then as a kind (its first byte) and a body that a member has signed."""
    with suppress(Malformed):
        verify(decode(data, Signed))
    if not data:
        return
    _, there, _ = sample_logs()
    log = fresh_log()
    kind = KINDS[data[0] % len(KINDS)]
    body = pack(Update(0, data[1:])) if kind == NOTE else compress(data[1:])
    head = max(log.heads_of(PERSONAL, there.me))
    draft = Draft(kind, FINGERPRINTS, body, replaces=(head.hash,))
    entry = sign(there.key, draft, 0, head, 1)
    run(log.accept([entry.signed]))
    written_after_revocation(log)
    read_item([entry])
    scrubbing(log, FINGERPRINTS, there.fingerprints + log.fingerprints, 0)
    with suppress(Malformed):
        decompress(data)


def fuzz_bundle(data):
    """Read the data as a bundle's file, and then as the opening and entries of a bundle that a member has sealed."""
    here, there, _ = sample_logs()
    with suppress(Malformed):
        list(bundle.parts(BytesIO(data).read, here.key))
    with suppress(Malformed):
        opening, entries = decode(data, tuple[msgspec.Raw, msgspec.Raw])
        records = bundle.section(there.key, [here.key.sealing_key], opening, [entries])
        run(read_bundle(fresh_log(), BytesIO(b"".join([bundle.MAGIC, *records, bundle.END])).read))


def frame_seeds():
    """Return a whole sync as one input, and each of its frames as another."""
    _, _, frames = sample_logs()
    raw_frames = [msgspec.Raw(frame) for frame in frames]
    return [encode(raw_frames), *(encode([frame]) for frame in raw_frames)]


def entry_seeds():
    _, there, _ = sample_logs()
    entries = held_entries(there)
    bodies = []
    for entry in entries:
        kind = entry.header.kind
        content = entry.read(Update).change if kind == NOTE else decompress(entry.body)
        bodies.append(bytes([KINDS.index(kind)]) + content)
    return [*bodies, *(encode(entry.signed) for entry in entries)]


def bundle_seeds():
    here, there, _ = sample_logs()
    report = bundle.Report(0, sorted(there.heads[PERSONAL]), [], ["name"])
    opening = bundle.Opening(PERSONAL, [here.me], there.proof(PERSONAL), report)
    entries = [entry.signed for entry in held_entries(there)]
    records = bundle.section(there.key, [here.key.sealing_key], opening, [entries])
    return [b"".join([bundle.MAGIC, *records, bundle.END]), encode([opening, entries])]


def held_entries(log):
    return [record.entry for record in log.store.records_after(0, 1 << 20)]


TARGETS = {"frame": fuzz_frames, "entry": fuzz_entry, "bundle": fuzz_bundle}
SEEDS = {"frame": frame_seeds, "entry": entry_seeds, "bundle": bundle_seeds}  # valid inputs for each target
