"""Tells whether a page holds an answer's own words, which are stored only as a length and a hash."""

from hashlib import blake2b

MARKUP = str.maketrans("", "", "*`")


def _plain(text):
    return " ".join(text.translate(MARKUP).lower().split())


def _hash(text):
    return blake2b(text.encode(), digest_size=6).hexdigest()


def fingerprint(answer):
    plain = _plain(answer)
    return f"{len(plain)}:{_hash(plain)}"


def holds_answer(text, fingerprints):
    """Say whether a text holds any of the answers, whatever its case, spacing and Markdown emphasis."""
    plain = _plain(text)
    for length, digest in (one.split(":") for one in fingerprints):
        if any(_hash(plain[start : start + int(length)]) == digest for start in range(len(plain) - int(length) + 1)):
            return True
    return False
