"""What a value looks like by itself: a placeholder, a name, code, a generated key or a password."""

import base64
import re
from itertools import pairwise

_PLACEHOLDER = re.compile(
    r"""^[$%<{\[(*&@#.…•●\\/~_0-]*$
      | ^(?:\$[a-z_]+(?:\d?$|[^\w])|(?-i:\$[A-Z_][A-Z\d_]*\b|\$[a-z_\d]+$))  # a variable
      | ^(?:\$[{(]|%[\w(]+[%)]|%[sqv]\b|\#\{|<[%?]|__\w+__$|@\w+@$)|\$\{|\{\{  # a template's gap
      | ^[<{\[(](?:[a-z_ .:/|"'<{\[(-]*\d?(?:$|[>}\])])|.*[>}\])]$)  # words in brackets
      | ^(?:~/|\.\.?/|ENC[(\[]|op://|(?:env|file|vault|ssm|secretref|ref\+\w+):)  # where the secret is kept
      | \.\.\.|…|\*\*\*|•••|xxxx|REDACTED|placeholder|^your|[_-]your[_-]|[_-]here$|(?-i:EXAMPLE)
      | ^(?:change|replace|fill)[_-]?(?:me|this|with|in)(?![a-z\d])
      | ^\^(?:\(\?|\[|.*[\[(].*\$$)  # a pattern that passwords must match
      | (?:^|[_-])(?:dummy|fake|mock|example|sample)(?:$|[_-])
      | ^(?:true|false|yes|null|none|nil|undefined|string\??|str|required|optional|enabled|disabled|todo|tbd|n/a
          |unset|not[ _-]?set|empty|missing|hidden|masked|filtered|sensitive
          |pass|passwd|pwd|(?:my_?)?(?:password|secret|token))$""",
    re.I | re.X,
)
_CODE = re.compile(r"[A-Za-z_$][\w$]*(?:(?:[?!]?\.|::|->)[A-Za-z_$][\w$]*)+!?|[\w$.:]+[(\[<].*|[&*!+][A-Za-z_.]+")
_PLAIN_CODE = re.compile(
    r"""[&*!@:\[\]]*[A-Za-z_$]+\d*(?:[?!]?\.|::|->|[(\[<])[\w$.,:'"<>()\[\]]*[?;]?
      | [({]?[A-Za-z_.]+\d?(?:[)\]}]+[:;]?|\[[\d:-]*\]|![rs]|[+,]\d{0,2}L?|=[a-z_.]*|=\d{1,3})  # cut off""",
    re.X,
)
_REGULAR_EXPRESSION = re.compile(r"[(^]*\[[^\]]*(?:a-z|A-Z|0-9).*")
_WORDS = re.compile(
    r"[_$]*(?:[A-Z]?[a-z]+|[A-Z]+)(?>(?:[_\-./: ]*(?:[A-Z][a-z]+|[A-Z]+(?![a-z]))|[_\-./: ]+[a-z]+)*)[.:!?]?"
)
_LOCATION = re.compile(r"[a-z][a-z+\d]*://|/[\w.@-]+/|/[a-z]+$|[A-Z]:\\|arn:|[a-z]+/[a-z\d-]+/[a-z]")
_ADDRESS = re.compile(
    r"""[\w.+-]+@[\w.-]+\.[a-z]{2,}|[a-z][\w-]*@[a-z]+  # of a person
      | [\w./@-]*\w\.[a-z]{1,5}(?::\d+)*(?:/\S*)?  # of a host or a file
      | [\w./-]+@v?\d+\.[\w.-]+  # of a package""",
    re.X,
)
_NUMERIC = re.compile(r"[\^~<>=v#$]*\d[\d.,:/_+TZ-]*(?:[a-zµ%]{1,5}|[KMGT]i?B?|-[a-z]+[.\d]*)?|(?:[\d.]+[dhms])+")
_TECHNICAL_TERM = re.compile(
    r"(?i)(?:sha|md|base|b(?=64)|utf|aes|[hrep]s|rsa|argon|pbkdf|oauth|u?int|float|ed|ipv|tls|https?|pkcs|rfc"
    r"|iso|cve|win|ec"
    r"|ntlm|fido|sqlite|python|chacha|blake|ripemd|scram-sha|log|auth)v?[-_]?\d+[a-z]{0,3}(?:[-_/+].*)?"
    r"|pass(?:word)?\d"
)
_HASH = re.compile(r"(?i)(?:0x)?[0-9a-f-]+")
_PUBLIC_VALUE = re.compile(
    r"""(?:sha\d+|h1|md5)[-:=/]|Qm\w{44}$  # digests
      | (?:srv)?toolu_|(?:msg|req|call|resp|rs|fc|chatcmpl|session|(?:cs|pk)_(?:test|live))[_-]  # ids
      | AAAA[BCE]|age1|MII[BC]Ij|MFkwEw|LS0tLS1CRUdJTiBDRVJU|(?:[13]|bc1)[a-km-zA-HJ-NP-Z1-9]{32,33}$  # public keys
      | 0x[\dA-Fa-f]{40}$  # an account's address
      | _+Z[NSTKL\d]|_R[NI]  # compilers' symbols
      | iVBORw0|R0lGOD  # images""",
    re.X,
)
_DOTTED_NAME = re.compile(r"(?:[a-z_]{2,}\.){2,}(?:\w*_\w+|[A-Za-z]+)|[a-z]+(?:\.[a-z]+)+/[A-Za-z/]+")
_SUFFIXED_NAME = re.compile(r"(?:[a-z]{2,}[_-])+(?=[a-z\d]*\d[a-z])[a-z\d]{5,10}(?:-[a-z\d]{5})?")  # such as a pod's
_CAPITALISED_WITH_NUMBER = re.compile(r"(?:[A-Z][a-z]+[._-]?)+\d{2,}")
_PASSPHRASE = re.compile(r"(?:[A-Za-z][a-z]{2,}[.-]){2,}(?:[A-Za-z]+[.-]?)?\d+")
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}")
_UNPRONOUNCEABLE = re.compile(r"[b-df-hj-np-tv-xz]{6}")
_VOWEL_OR_DIGIT = re.compile(r"(?i)[aeiouy\d]")
_SYMBOL = re.compile(r"[!@#$%^&*?+~]")


def is_placeholder(value: str) -> bool:
    """Say whether a value stands in for a secret, as `$TOKEN`, `<your key>` and `xxxx` do."""
    return bool(_PLACEHOLDER.search(value))


def is_code(value: str) -> bool:
    """Say whether a value could be an expression, such as `settings.password` or `getpass()`."""
    return bool(_CODE.fullmatch(value)) and not _CAPITALISED_WITH_NUMBER.fullmatch(value)


def is_words(value: str) -> bool:
    """Say whether a value is made of words alone, as prose and most names in code are."""
    return bool(_WORDS.fullmatch(value)) and not _is_random_letters(value)


def is_location(value: str) -> bool:
    """Say whether a value begins as a URL or a path does. Base64 may begin with a slash too."""
    return bool(_LOCATION.match(value)) and not (re.fullmatch(r"[A-Za-z\d+/]+=*", value) and looks_random(value))


def is_hash(value: str) -> bool:
    """Say whether a value is hexadecimal, as commit hashes and UUIDs are."""
    return bool(_HASH.fullmatch(value))


def is_public(value: str) -> bool:
    """Say whether a value begins as ids, digests, public keys, images or compilers' symbols do."""
    return bool(_PUBLIC_VALUE.match(value))


def is_name(value: str) -> bool:
    """Say whether a value is made of words and numbers, as `unexpected-EOF-at-12` and `csrfToken2` are."""
    if not re.fullmatch(r"[\w./:@ -]+", value) or _UNPRONOUNCEABLE.search(value):
        return False
    return any(map(str.isalpha, value)) and all(map(_is_piece_of_name, re.split(r"[\W_]+", value)))


def _is_piece_of_name(piece: str) -> bool:
    if piece.isdigit() or len(piece) <= 3:
        return len(piece) <= 10
    parts = _PART.findall(piece)
    numbers = sum(map(str.isdigit, parts))
    if numbers > 1 + len(piece) // 20 or any(len(part) > 18 for part in parts):
        return False
    is_one_case = piece.islower() or piece.isupper()
    if (is_hash(piece) and len(parts) > 2) or (is_one_case and numbers and len(piece) > 16):
        return False
    without_vowel = sum(not _VOWEL_OR_DIGIT.search(part) for part in parts)
    return len(piece) >= 3 * len(parts) - 2 and without_vowel <= max(1, len(parts) / 2.5)


def _is_random_letters(value: str) -> bool:
    return len(value) >= 10 and value.isalpha() and len(re.findall("[a-z][A-Z]", value)) >= 2 and not is_name(value)


def is_ordinary(value: str) -> bool:
    """Say whether a value is a placeholder, a path, an address, a number, a date, a technical term or plain code."""
    patterns = _ADDRESS, _NUMERIC, _TECHNICAL_TERM, _REGULAR_EXPRESSION
    if is_placeholder(value) or is_location(value) or any(pattern.fullmatch(value) for pattern in patterns):
        return True
    if not _PLAIN_CODE.fullmatch(value) or _CAPITALISED_WITH_NUMBER.fullmatch(value):
        return False
    return is_name(re.sub(r"\W+", " ", value))


def looks_generated(value: str) -> bool:
    """Say whether a value could be a generated key, in any alphabet. A hash looks so too."""
    if len(value) < 16 or not re.fullmatch(r"[\w+/=.~:|-]+", value) or is_placeholder(value):
        return False
    if is_name(value) or _SUFFIXED_NAME.fullmatch(value) or _DOTTED_NAME.fullmatch(value):
        return False
    if is_hash(value) or value.isalnum():
        return not value.replace("-", "").isdigit()
    return not is_ordinary(value) and (_length_of_words(value) < 0.85 * len(value) or value.islower())


def looks_like_password(value: str) -> bool:
    """Say whether a word could be a password: it mixes letters with digits or symbols, and is no ordinary name."""
    if len(value) < 6 or " " in value or sum(map(str.isalpha, value)) < 2 or is_ordinary(value):
        return False
    if not value.isascii() and not _SYMBOL.search(value):
        return False
    if not any(map(str.isdigit, value)):
        has_inner_symbol = bool(re.search(r"[A-Za-z][!@#$%^&*]+[A-Za-z]", value))
        return has_inner_symbol or _is_random_letters(value) or looks_generated(value)
    if not is_name(value):
        return not _SUFFIXED_NAME.fullmatch(value)
    # Names in code are joined by separators or begin in lower case. Passwords tend to end in a long number.
    if re.search(r"[_/:.-]", value):
        return bool(_PASSPHRASE.fullmatch(value) or _CAPITALISED_WITH_NUMBER.fullmatch(value))
    return not re.fullmatch(r"[a-z]+(?:[A-Z][a-z]+)+\d|Test[A-Z].*|[A-Z]{1,4}\d+", value)


def looks_like_strong_password(value: str) -> bool:
    """Say whether a word is random, or has three of the four kinds of characters that password policies ask for."""
    kinds = sum(bool(re.search(kind, value)) for kind in ("[a-z]", "[A-Z]", r"\d", _SYMBOL))
    if len(value) < 8 or (kinds < 3 and not _is_random_letters(value)) or not looks_like_password(value):
        return False
    return not is_name(value) or bool(_CAPITALISED_WITH_NUMBER.fullmatch(value))  # and not `Material3Dark`


def decoded_text(value: str) -> str:
    """Return the printable text that a value holds in base64, or "" if it holds none."""
    try:
        decoded = base64.b64decode(value, validate=True).decode("ascii").strip()
    except ValueError:
        return ""
    return decoded if len(decoded) >= 5 and decoded.isprintable() and not _WORD.fullmatch(value) else ""


def looks_random(value: str) -> bool:
    """Tell a generated key from an identifier or a path: it keeps changing case, and spells few words."""
    if len(value) < 24 or is_public(value) or is_hash(value):
        return False
    spelled = _length_of_words(value)
    if spelled > 0.55 * len(value):  # most candidates, and the quickest test
        return False
    kinds = [_kind_of(character) for character in value if character.isalnum()]
    if min(kinds.count("lower"), kinds.count("upper")) < len(kinds) / 7:
        return False
    changes = sum(left != right for left, right in pairwise(kinds))
    separators = len(value) - len(kinds)
    return changes >= 0.4 * len(kinds) and spelled <= 0.55 * len(kinds) and separators <= 2 + len(value) / 10


def _length_of_words(text: str) -> int:
    return sum(map(len, _WORD.findall(text)))


def _kind_of(character: str) -> str:
    if character.islower():
        return "lower"
    return "upper" if character.isupper() else "digit"
