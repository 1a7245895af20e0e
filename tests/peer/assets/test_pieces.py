import hashlib
import random
import tempfile

import pytest

from crdt.assets import PIECE, PIECE_BYTES, Asset, Piece
from crdt.body import pack
from crdt.entry import PERSONAL, Draft, new_subject
from crdt.forgetting import attached
from crdt.messages import Speaker
from crdt.sessions import Place
from peer.assets.examining import BLOCK, Examiner, examine
from peer.assets.pieces import assemble, state_of, store_pieces
from peer.capture.redaction import Redactor
from peer.machine import Machine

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
        assert count == 2 and copy.read().decode().lstrip() == redactor.redact(text).lstrip()


def test_a_coloured_log_is_read_and_redacted_like_a_plain_one():
    log = file_of(f"\x1b[32mready\x1b[0m\rkey \x1b[1m{SECRETS[1]}\x1b[0m\r\n".encode())
    content = examine(log, "run.log", Examiner([], Redactor(), tempfile.TemporaryFile), verbatim=False)
    content.file.seek(0)
    assert content.text.startswith("ready\nkey [REDACTED:") and SECRETS[1].encode() not in content.file.read()


async def test_attaching_again_adds_only_the_pieces_that_are_missing(tmp_path):
    machine, subject = await Machine.open(tmp_path), new_subject()
    content = random.Random(2).randbytes(2 * PIECE_BYTES + 1)
    asset = Asset("a", len(content), hashlib.sha256(content).digest(), "", 0, Place(), "", Speaker(), False, 0, "", "")

    def outcome():
        with tempfile.TemporaryFile() as file:
            made = assemble(machine.log_path, subject, asset, machine.log.me, file)
        return state_of(machine.store, subject, asset), made

    await machine.log.append([Draft(PIECE, attached(subject), pack(Piece(0, content[:PIECE_BYTES])))])
    assert outcome() == ("arriving", "partial")
    await store_pieces(machine, subject, PERSONAL, file_of(content), asset, lambda *_: None)
    assert outcome() == ("here", "exact") and len(machine.store.holdings_of(attached(subject))) == 3

    await machine.log.db.execute(
        "UPDATE payloads SET payload = CAST(substr(payload, 1, 99) || 'abcd' || substr(payload, 104) AS BLOB)"
        " WHERE length(payload) > 9999"
    )
    await machine.log.db.commit()
    assert outcome()[1] == "partial"
    await machine.close()
