import hashlib
import random
import tempfile

import pytest

from crdt.assets import ASSET, PIECE, PIECE_BYTES, Asset, Piece
from crdt.body import pack
from crdt.entry import PERSONAL, Draft, new_subject
from crdt.forgetting import attached
from crdt.messages import Speaker
from crdt.sessions import Place
from index.core.sources import Source
from peer.features.assets.examining import BLOCK, Examiner, examine
from peer.features.assets.pieces import store_pieces
from peer.memory.placement.audience import OWN_MACHINES
from peer.memory.queries.assets import StoredAsset, assemble, availability_of
from peer.memory.redaction.redactor import Redactor
from peer.memory.view import OwnMemory

KEY = "-----BEGIN RSA PRIVATE KEY-----\n" + ("QUJD" * 16 + "\n") * 20 + "-----END RSA PRIVATE KEY-----"
SECRETS = KEY, "AKIA" + "Q3EGRW7KZT4NVB2X", "password = 'hunter2hunter2'"


def file_of(content):
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(content)
    file.flush()
    return file


@pytest.mark.parametrize("secret", SECRETS, ids=["key", "token", "assignment"])
def test_a_file_is_redacted_like_a_text_wherever_its_blocks_end(secret):
    redactor = Redactor()
    for before in random.Random(1).sample(range(len(secret) + 1), 4):
        text = "\n" * (BLOCK - before) + f"{secret}\nafter\n{secret}"
        copy, count = Examiner([], redactor, tempfile.TemporaryFile).without_secrets(file_of(text.encode()))
        copy.seek(0)
        assert count == 2
        assert copy.read().decode().lstrip() == redactor.redact(text).lstrip()


def test_a_coloured_log_is_read_and_redacted_like_a_plain_one():
    log = file_of(f"\x1b[32mready\x1b[0m\rkey \x1b[1m{SECRETS[1]}\x1b[0m\r\n".encode())
    content = examine(log, "run.log", Examiner([], Redactor(), tempfile.TemporaryFile), verbatim=False)
    content.file.seek(0)
    assert content.text.startswith("ready\nkey [REDACTED:")
    assert SECRETS[1].encode() not in content.file.read()


async def test_attaching_again_adds_only_the_pieces_that_are_missing(local):
    machine, subject = (await local()).machine, new_subject()
    content = random.Random(2).randbytes(2 * PIECE_BYTES + 1)
    asset = Asset("a", len(content), hashlib.sha256(content).digest(), "", 0, Place(), "", Speaker(), False, 0, "", "")

    stored = StoredAsset(Source(1, 1, subject, ASSET, PERSONAL, machine.log.me), asset)
    view = await OwnMemory(machine).view_now()

    def outcome():
        with tempfile.TemporaryFile() as file:
            return availability_of(view, stored), assemble(view, stored, file)

    await machine.log.append([Draft(PIECE, attached(subject), pack(Piece(0, content[:PIECE_BYTES])))])
    assert outcome() == ("arriving", "partial")
    await store_pieces(machine, subject, OWN_MACHINES, file_of(content), asset, lambda *_: None)
    assert outcome() == ("here", "exact")
    assert len(machine.store.entry_rows_of(attached(subject))) == 3

    await machine.log.db.execute(
        "UPDATE payloads SET payload = CAST(substr(payload, 1, 99) || 'abcd' || substr(payload, 104) AS BLOB)"
        " WHERE length(payload) > 9999"
    )
    await machine.log.db.commit()
    assert outcome()[1] == "partial"
