"""What the fuzzer runs. Each target takes any bytes, and may raise nothing but `Malformed`."""

import asyncio
import random
from contextlib import suppress
from functools import cache
from io import BytesIO
from unittest.mock import patch

import msgspec

from crdt import bundle
from crdt.body import compress, decode, decompress, pack
from crdt.entry import PERSONAL, Draft, Signed, new_subject, sign, verify
from crdt.erasure import SCRUB, Tombstone
from crdt.errors import Malformed
from crdt.exchange import Exchange
from crdt.forgetting import tombstones
from crdt.frames import decode_frame, encode_frame
from crdt.items import NOTE, Update, edit_item, read_item
from crdt.membership import marked, revocations
from crdt.roster import STATEMENTS
from crdt.scrubs import scrubbing
from crdt.secrets import FINGERPRINT, FINGERPRINTS, fingerprint_of
from peer.mailbox.bundles import take_in
from tests.support.logs import memory_log, paired, sync, write

KINDS = [*STATEMENTS, "tombstone", "unforget", SCRUB, FINGERPRINT, NOTE, "text"]
run = asyncio.new_event_loop().run_until_complete


@cache
def scene():
    """Return a log, a member with something of every kind to tell it, and the frames by which it would."""

    async def build():
        here, there, lost = await paired("here", "there", "lost")
        await write(here, "own")
        await sync(here, there)
        await there.append(revocations(there, lost.me, PERSONAL))
        await there.append([Draft(NOTE, new_subject(), edit_item([], 1, "a note", {"tag/a": True}, 1))])
        await there.append(tombstones(there, (await write(there, "gone")).header.subject, Tombstone("text", 0)))
        subject = (await write(there, "holds a secret")).header.subject
        await there.append([Draft(FINGERPRINT, FINGERPRINTS, pack(fingerprint_of(b"secret", 0)))])
        await there.append(scrubbing(there, subject, there.fingerprints, 0).drafts)
        return here, there, await sync(await memory_log("here", copy_of=here), there)

    with patch("os.urandom", random.Random(0).randbytes), patch("time.time_ns", lambda: 10**18):
        return run(build())


def fresh():
    return run(memory_log("here", copy_of=scene()[0]))


def frame(data):
    """A member's frames, one after another, to a live exchange."""
    with suppress(Malformed):
        frames = [decode_frame(bytes(raw)) for raw in decode(data, list[msgspec.Raw])[:32]]
        exchange = Exchange(fresh(), scene()[1].me)
        for one in frames:
            with suppress(Malformed):
                for answer in run(exchange.receive(one)):
                    decode_frame(encode_frame(answer))


def entry(data):
    """An entry as it travels, and the same bytes as the content of a body that a member has really signed."""
    with suppress(Malformed):
        verify(decode(data, Signed))
    if data:
        there, log, kind = scene()[1], fresh(), KINDS[data[0] % len(KINDS)]
        body = pack(Update(0, data[1:])) if kind == NOTE else compress(data[1:])
        head = max(log.heads_of(PERSONAL, there.me))
        draft = Draft(kind, FINGERPRINTS, body, replaces=(head.hash,))
        made = sign(there.key, draft, 0, head, 1)
        run(log.accept([made.signed]))
        marked(log)
        read_item([made])
        scrubbing(log, FINGERPRINTS, there.fingerprints + log.fingerprints, 0)
        with suppress(Malformed):
            decompress(data)


def sealed(data):
    """A bundle as it lies in a file, and the same bytes as the parts of one that a member has really sealed."""
    here, there, _ = scene()
    with suppress(Malformed):
        list(bundle.parts(BytesIO(data).read, here.key))
    with suppress(Malformed):
        opening, entries = decode(data, tuple[msgspec.Raw, msgspec.Raw])
        records = bundle.section(there.key, [here.key.sealing_key], opening, [entries])
        run(take_in(fresh(), BytesIO(b"".join([bundle.MAGIC, *records, bundle.END])).read))


def seeds(name):
    here, there, frames = scene()
    records = [record.entry for record in there.store.records_after(0, 1 << 20)]
    encode = msgspec.msgpack.encode
    if name == "frame":
        return [encode([msgspec.Raw(one) for one in some]) for some in (frames, *([one] for one in frames))]
    if name == "entry":
        contents = [one.read(Update).change if one.header.kind == NOTE else decompress(one.body) for one in records]
        bodies = [bytes([KINDS.index(one.header.kind)]) + body for one, body in zip(records, contents, strict=True)]
        return [*bodies, *(encode(one.signed) for one in records)]
    report = bundle.Report(0, sorted(there.heads[PERSONAL]), [], ["name"])
    opening, entries = bundle.Opening(PERSONAL, [here.me], there.proof(PERSONAL), report), [e.signed for e in records]
    whole = [bundle.MAGIC, *bundle.section(there.key, [here.key.sealing_key], opening, [entries]), bundle.END]
    return [b"".join(whole), encode([opening, entries])]


TARGETS = {"frame": frame, "entry": entry, "bundle": sealed}
