"""Telling a secret from what may stand in its place. Each test gets a value, and what its rule matched before it."""

import re
from itertools import pairwise

_PLACEHOLDER = re.compile(
    r"""^[$%<{\[(*&@#.…\\/~-]*$
      | ^(?:\$[a-z_]+(?:\d?$|[^\w])|(?-i:\$[A-Z_][A-Z\d_]*\b|\$[a-z_\d]+$))
      | ^(?:\$[{(]|%[\w(]+[%)]|%s|<|\{|\[|\#\{|\(|~/|\.\.?/)
      | \.\.\.|…|\*\*\*|xxxx|\$\{|\{\{|REDACTED|placeholder|^your|[_-]here$
      | ^(?:true|false|null|none|nil|undefined|string|str|required|optional|password|pass|passwd|secret|token|pwd)$""",
    re.I | re.X,
)
_CODE = re.compile(r"[A-Za-z_$][\w$]*(?:(?:[?!]?\.|::|->)[A-Za-z_$][\w$]*)+!?|[\w$.:]+[(\[<].*|[&*!+][A-Za-z_.]+")
_WORDS = re.compile(
    r"[_$]*(?:[A-Z]?[a-z]+|[A-Z]+)(?>(?:[_\-./: ]*(?:[A-Z][a-z]+|[A-Z]+(?![a-z]))|[_\-./: ]+[a-z]+)*)[.:!?]?"
)
_LOCATION = re.compile(r"[a-z][a-z+]*://|/[\w.-]+/|[A-Z]:\\")
_PASSWORD_NAME = re.compile(r"(?i)pass(?:word|wd|phrase)?|pwd|_pw\b|psk|mnemonic")
_SETTING = re.compile(r"[A-Z\d_]+=[\"']?|-.*")
_PUBLIC_ID = re.compile(
    r"(?:sha\d+|h1)[-:=]|(?:srv)?toolu_|(?:msg|req|call|resp|rs|fc|chatcmpl|session)[_-]|AAAA[BCE]|(?i:[0-9a-f-]+)$"
)
_VERSION = re.compile(r"[\^~]?\d+\.\d+\.\d+(?:-[a-z]+[.\d]*)?")
_TYPE_NAME = re.compile(r"[a-z](?:Token|Secret|Key)\d?$")
_SENTENCE = re.compile(r"[A-Z][a-z]+(?: \w+){4,}[.!?]?")
_FOUND_LINE = re.compile(r"\w+:\d+:|\d{12}:secret:")  # a line from grep, and the name of a secret in AWS
_PUBLIC_NAME = re.compile(
    r"(?i)(?:cache|idempotency|pub(?:lic)?|publishable|partition|primary|foreign|sort|object|row|s3)[_-]?key"
    r"|[_-](?:id|sha\d*|hash|digest|fingerprint|name|file|path|url)\b"
)
_UNBROKEN = re.compile(r"[A-Za-z\d]{16,}")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}")


def is_literal(value: str, _before: str = "") -> bool:
    return not _PLACEHOLDER.search(value)


def is_credential(value: str, _before: str = "") -> bool:
    """Tell a value from the prose or the variable that may stand in its place."""
    return is_literal(value) and not _WORDS.fullmatch(value)


def is_token(value: str, _before: str) -> bool:
    """Judge what has a provider's prefix. A short token may happen to have no digit."""
    return is_credential(value) or (is_literal(value) and len(re.findall("[a-z][A-Z]", value)) >= 2)


def is_header_credential(value: str, _before: str) -> bool:
    return is_credential(value) and (not _CODE.fullmatch(value) or is_key(value))


def is_assigned_secret(value: str, before: str) -> bool:
    if not is_literal(value) or _LOCATION.match(value):
        return False
    quoted, setting = before[-1] in "\"'`", _SETTING.fullmatch(before)
    if _VERSION.fullmatch(value) or _SENTENCE.fullmatch(value) or _FOUND_LINE.match(before + value):
        return False
    if not (quoted or setting or _PASSWORD_NAME.search(before)) and _TYPE_NAME.search(value):
        return False
    if not quoted and _CODE.fullmatch(value):
        return is_key(value) and not re.search(r"[(\[<]", value)
    if _PASSWORD_NAME.search(before):
        # People choose words as passwords, so only a bare word in code or prose is let through.
        if _WORDS.fullmatch(value):
            return bool(setting or quoted) and not _PASSWORD_NAME.search(value)
        return len(value) >= 6 or not value.isdigit() or bool(setting)
    if _WORDS.fullmatch(value):
        return (bool(setting) and len(value) >= 8 and not value.isupper()) or looks_random(value)
    return len(value) >= (16 if value.isdigit() else 8) and " " not in value


def is_password_line(value: str, before: str) -> bool:
    """Judge all the rest of a line of settings, where a password needs no quotes whatever it holds."""
    if not is_literal(value) or _LOCATION.match(value) or re.search(r"[;&,] ?\w+=|[,;({\[]$|^!\w+$", value):
        return False
    is_variable = before.endswith("=") and before.removeprefix("export ").isupper()
    if _CODE.fullmatch(value):
        return is_variable or not (value[-1] in ")]>" or re.fullmatch(r"[\w$.:?!&*+>-]+", value))
    if _WORDS.fullmatch(value):
        return value.replace(" ", "").isalpha() and value.islower() and not _PASSWORD_NAME.search(value)
    return value[-1] not in ")}" or is_variable


def is_named_secret(value: str, before: str) -> bool:
    """Judge a value that only stands next to a name, where another name or a word is as likely."""
    if value[0] in "+,)]" or _TYPE_NAME.search(value):  # code that follows a closing quote, or a union of types
        return False
    if re.fullmatch(r"[A-Za-z_./-]+\d?", value) or " " in value:
        return looks_random(value)
    return is_assigned_secret(value, before)


def is_key(value: str, before: str = "") -> bool:
    """Judge a value by its look, under a name that is often no secret's."""
    if _PUBLIC_NAME.search(before) or _TYPE_NAME.search(value) or not is_literal(value):
        return False
    return any(
        sum(map(str.isdigit, run)) >= 2 and not run.isdigit() and len("".join(_WORD.findall(run))) < 0.8 * len(run)
        for run in _UNBROKEN.findall(value)
    )


def is_set_key(value: str, before: str) -> bool:
    return is_credential(value) and not _PUBLIC_NAME.search(before)


def looks_random(value: str, _before: str = "") -> bool:
    """Tell a generated key from an identifier or a path: it keeps changing case, and spells few words."""
    if len(value) < 24 or _PUBLIC_ID.match(value):
        return False
    spelled = len("".join(_WORD.findall(value)))
    if spelled > 0.55 * len(value):  # most candidates, and the quickest test
        return False
    kinds = [c.islower() + 2 * c.isupper() for c in value if c.isalnum()]
    if min(kinds.count(1), kinds.count(2)) < len(kinds) / 7:
        return False
    changes = sum(left != right for left, right in pairwise(kinds))
    separators = len(value) - len(kinds)
    return changes >= 0.4 * len(kinds) and spelled <= 0.55 * len(kinds) and separators <= 2 + len(value) / 10


def is_generated_key(value: str, before: str) -> bool:
    if before.endswith(":"):  # the name of a hash function
        return False
    return len(value) >= 32 and looks_random(value) and not (value.startswith("/") and _LOCATION.match(value))
