"""Secrets whose place no single pattern describes: in a sentence, in a table's column, or wrapped over lines.

Each function is given a text and the start and end of a rule's match, and yields the start and end of each secret.
"""

import re
from collections.abc import Iterator
from itertools import islice

from crdt.secrets import Range
from peer.memory.redaction import labels, shapes

SENTENCE_BYTES = 160  # how far a secret may stand from the word that announces it
MAX_WORD = 4096
VALIDATED_BYTES = 256  # of a value; more would cost time, and may spell a placeholder by chance
MAX_COLUMNS = 100
MAX_INDENT = 4  # by which the lines of wrapped text differ in width
MIN_WRAPPED = 8  # characters of a token before the break

_SENTENCE = re.compile(rb"(?:[^\n.?\\]|[.?](?!\s)|\\(?!n))*(?:(?<=:)\r?\n\s*\S+[ \t\r]*(?=\n|$))?")
_WORD = re.compile(rb"(?:[^\s\\]|\\(?!n))+")
_MAY_BE_SECRET = re.compile(rb"[0-9!@#$%^&]|[a-z][A-Z]\w*[A-Z]|-\w+-\w+-")
_REST_OF_LINE = re.compile(rb"""(?::\W{0,3}\n\s*send)?[^\n]*""")  # with the answer, in a script for `expect`
_MIXED_WORD = re.compile(rb"""(?:^|(?<=[\s"'`])|\\n)(?=[^\s"'`]*[0-9])([^\s"'`,\\]{8,})(?=$|[\s"'`,\\])""")
_SIGN_OF_CODE = re.compile(r"[/\\:=<>{}\[\]()|;,_-]|\w\.\w|^[$@#%*&+]")
_WRAPPING = b"\"'`*()"
# Words that a secret follows.
_INTRODUCES = re.compile(rb"(?i)is|was|are|'s|to|be|now|still|just|use|try|ist|est|es|[/=>-]+|\xe2\x80\x94|.*[:=]")
# Words after which the sentence is about something else.
_CHANGES_TOPIC = re.compile(
    rb"(?i)ids?|commit|sha\d*|hash\w*|digest|fingerprint|request|trace|session|version|file|name[ds]?|field|column"
    rb"|branch|ticket|issue|test\w*|error|fail\w*|polic\w+|algorithm|method|function|class|module|page|form"
    rb"|type|encod\w+"
)
_LOGIN = re.compile(rb"[\w.@-]+[:/](?!/)(?=.)")
_CELL_BREAKS = re.compile(rb"\||\xe2\x94\x82"), re.compile(rb"\t"), re.compile(rb","), re.compile(rb"  +")
_SECRET_COLUMN = re.compile(
    rb"(?i)(?!.*(?:page|next|has|public))[\w ]*(?:pass(?:word|wd)|secret|token|(?:api|access|secret)[_ ]?key"
    rb"|authentication_string)"
)
_LINE = re.compile(rb"[^\n]+")
_NEXT_LINE = re.compile(
    rb"(?:(?P<joined> ?\\|\" ?\+?)| *(?:\xe2\x94\x82|\|))?\r?\n(?P<indent>[ \t>\"]*(?:(?:\xe2\x94\x82|\|) *)?)"
    rb"(?P<rest>[\w+/.~-]+={0,2})(?=$|[\s\"'\\,;)`])(?P<more> +[^\s|\xe2\\])?"
)


def in_sentence(data: bytes, start: int, end: int) -> Iterator[Range]:
    """Yield the secret in the sentence that goes on after a word such as "password" or "token"."""
    if labels.is_harmless_key(data[max(start - labels.LABEL_LENGTH, 0) : end].decode(errors="replace")):
        return
    is_password = not re.search(rb"(?i)token|key|secret", data[start:end])
    sentence = _SENTENCE.match(data, end, end + SENTENCE_BYTES)
    if not sentence or not _MAY_BE_SECRET.search(sentence[0]):  # most sentences, and the quickest test
        return
    previous = b""
    for number, word in enumerate(_WORD.finditer(data, end, end + MAX_WORD)):
        if word.start() >= sentence.end():
            return
        bare = word[0].lstrip(_WRAPPING).rstrip(_WRAPPING + b".,;")
        if _CHANGES_TOPIC.fullmatch(bare.rstrip(b":").rpartition(b"_")[2]):
            return
        if number == 0 or _INTRODUCES.fullmatch(previous) or (not is_password and _is_key(bare.decode("latin-1"))):
            login = _LOGIN.match(bare) if is_password and b"pass" not in data[start:end].lower() else None
            secret = bare[login.end() :] if login else bare
            if _is_told_secret(secret[:VALIDATED_BYTES].decode(errors="replace"), is_password, previous):
                offset = word.start() + word[0].rindex(secret)
                yield offset, offset + len(secret)
                return
        previous = bare


def _is_told_secret(word: str, is_password: bool, previous: bytes) -> bool:
    if shapes.is_public(word) or word.endswith(":") or re.match(r"(?:[A-Z_]{3,}|[a-z_-]{3,})=[^=]|--", word):
        return False
    if shapes.is_hash(word):  # a short one is more likely a commit, and so is one that something was changed "to"
        return shapes.looks_generated(word) and previous != b"to"
    if not is_password:
        return shapes.looks_generated(word) or (previous == b"is" and shapes.looks_like_strong_password(word))
    if previous == b"is" and re.fullmatch(r"[a-z]{4,}(?:-[a-z]{4,}){3,}", word):
        return True
    if previous in (b"is", b"was", b"ist"):
        return shapes.looks_like_password(word)
    return shapes.looks_like_strong_password(word) or (word.isalnum() and shapes.looks_like_password(word))


def password_nearby(data: bytes, start: int, end: int) -> Iterator[Range]:
    """Yield whatever looks much like a password on a line that speaks of one, or in the answer to a prompt for one."""
    for word, span in _words_nearby(data, start, end):
        if not _SIGN_OF_CODE.search(word) and not shapes.is_hash(word) and shapes.looks_like_strong_password(word):
            yield span


def key_nearby(data: bytes, start: int, end: int) -> Iterator[Range]:
    """Yield whatever looks like a key, and unlike a commit, on a line that speaks of one."""
    for word, span in _words_nearby(data, start, end):
        if data.startswith(b"  ", span[1]):  # a line of checksums
            continue
        if _is_key(word):
            yield span


def _is_key(word: str) -> bool:
    """Say whether a word looks generated, and has not the length of a commit."""
    return word.isalnum() and shapes.looks_generated(word) and (len(word) in (32, 64) or not shapes.is_hash(word))


def _words_nearby(data: bytes, start: int, end: int) -> Iterator[tuple[str, Range]]:
    """Yield the words around a match that mix letters with digits, unless they are named as something public."""
    earliest = max(start - SENTENCE_BYTES, 0)
    line_start = max(data.rfind(b"\n", earliest, start) + 1, earliest)
    rest = _REST_OF_LINE.match(data, end, end + SENTENCE_BYTES)
    for match in _MIXED_WORD.finditer(data, line_start, rest.end() if rest else end):
        word = match[1].rstrip(b".")
        before = data[line_start : match.start(1)].decode(errors="replace")
        text = word.decode(errors="replace")
        if not shapes.is_public(text) and not labels.is_public(before):
            yield text, (match.start(1), match.start(1) + len(word))


def in_column(data: bytes, start: int, end: int) -> Iterator[Range]:
    """Yield the secrets in the rows below a table's header, in each column that is named for one."""
    separator = next((pattern for pattern in _CELL_BREAKS if pattern.search(data, start, end)), None)
    if not separator:
        return
    header = [data[left:right] for left, right in _cells(data, start, end, separator)]
    columns = [number for number, name in enumerate(header) if _SECRET_COLUMN.fullmatch(name)]
    if not columns or sum(map(bool, header)) < 2 or re.search(rb", |^\s.*,", data[start:end]):  # or it is code
        return
    for row in _LINE.finditer(data, end):
        if not re.search(rb"\w", row[0]):  # a rule between rows
            continue
        cells = _cells(data, *row.span(), separator)
        # The first test also ends the walk at a repeated header, whose own match will deal with the rows below it.
        if row[0] == data[start:end] or len(cells) != len(header):
            return
        for left, right in (cells[number] for number in columns):
            value = data[left : min(right, left + VALIDATED_BYTES)].decode(errors="replace")
            if _SECRET_COLUMN.fullmatch(value.encode()):
                return
            if shapes.looks_generated(value) or shapes.looks_like_password(value):
                yield left, right


def _cells(data: bytes, start: int, end: int, separator: re.Pattern[bytes]) -> list[Range]:
    """Return the start and end of each cell of a row, without padding and quotes."""
    cells = []
    gaps = [gap.span() for gap in islice(separator.finditer(data, start, end), MAX_COLUMNS)]
    for cell_end, next_start in [*gaps, (end, end)]:
        cell = data[start:cell_end]
        left = cell_end - len(cell.lstrip(b' "'))
        cells.append((left, left + len(cell.strip(b' "\r'))))
        start = next_start
    return cells


def after_marker(data: bytes, start: int, end: int) -> Iterator[Range]:
    """Yield the rest of a wrapped token whose first line has been redacted already."""
    marker_end = data.index(b"]", start, end) + 1
    line = _NEXT_LINE.match(data, marker_end)
    if not line or line["more"]:
        return
    rest = line["rest"][:VALIDATED_BYTES].decode()
    if not shapes.is_name(rest) and not shapes.is_public(rest) and shapes.looks_like_strong_password(rest):
        yield line.span("rest")


def end_of_wrapped(data: bytes, start: int, end: int) -> int:
    """Return where a secret ends, given that a terminal or an editor may have wrapped it over further lines."""
    while line := _NEXT_LINE.match(data, end):
        line_start = data.rfind(b"\n", 0, end) + 1
        width = end - line_start
        piece = data[max(start, line_start) : end].strip()
        if len(piece) < MIN_WRAPPED or piece.endswith((b"=", b"-----")):
            break
        # Two lines of one width show where the text is wrapped, so the token has been cut there.
        previous_width = line_start - 1 - (data.rfind(b"\n", 0, max(line_start - 1, 0)) + 1)
        is_cut = start < line_start and abs(width - previous_width) <= MAX_INDENT
        if not ((is_cut and _may_end_token(line)) or _continues(piece, width, line)):
            break
        end = line.end("rest")
    return end


def _may_end_token(line: re.Match[bytes]) -> bool:
    return not line["more"] and not re.fullmatch(rb"[A-Z]?[a-z]+|[A-Z_]{3,}=?|-+|.*/.*\.[a-z]+", line["rest"])


def _continues(piece: bytes, width: int, line: re.Match[bytes]) -> bool:
    """Say whether the start of a line is more of the token whose last piece ended the line before, at this width."""
    rest = line["rest"]
    if line["joined"] == b"\\" and not line["indent"]:  # the shell joins the two
        return True
    if not line["joined"] and (width < 32 or len(rest) > width + 1):
        return False
    if rest.endswith(b"=") and len(rest) > 4 and rest.isupper():  # a variable without a value
        return False
    if shapes.is_hash(piece[-MIN_WRAPPED:].decode(errors="replace")):
        # A line with a whole hash of its own is more likely a commit or a container.
        is_whole_hash = len(rest) in (40, 64) and len(rest) != width
        return shapes.is_hash(rest.decode()) and not (line["more"] or is_whole_hash or rest.isdigit() or b"--" in rest)
    if rest.endswith(b"="):
        return len(rest) <= 4 or _is_random_piece(rest)
    return _is_random_piece(rest)


def _is_random_piece(piece: bytes) -> bool:
    text = piece[:VALIDATED_BYTES].decode()
    if shapes.is_hash(text):
        return False
    if shapes.is_name(text):  # a few random characters often spell a name, but seldom one of whole words
        return text.isalnum() and not re.fullmatch(r"(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}+$)+\d*|[A-Za-z]?\d*", text)
    return shapes.looks_random(text) or (not text.islower() and not shapes.is_ordinary(text))
