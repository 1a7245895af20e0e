"""Telling a real secret from a placeholder, a variable or prose, by the value and by what stands around it."""

import re
from typing import NamedTuple

from peer.memory.redaction import labels, shapes


class Candidate(NamedTuple):
    """A value that a rule has matched. A validator says whether to redact it."""

    value: str
    matched: str  # what the rule's pattern matched before the value
    before: str  # the line up to the value
    after: str  # the rest of the line


_PASSWORD_NAME = re.compile(r"(?i)pass(?:word|wd|phrase|code)?|pwd|pw\b|psk|mnemonic")
# People make these up themselves, as they do passwords.
_CHOSEN_NAME = re.compile(
    r"(?i)(?:jwt|client|app|api|auth|session|cookie|signing|hook|shared|hmac)[_.-]?secret|secret_?key"
)
_SETTING = re.compile(r"[A-Z\d_]+=[\"']?|-.*")
_VERSION = re.compile(r"[\^~>=]*v?\d+\.\d+(?:\.\d+)?(?:-[a-z]+[.\d]*)?|\d{4}-\d\d-\d\d.*|[\d.]+(?:ms|[smhd%])|\d+/\d+")
_WORD_WITH_INNER_DIGIT = re.compile(r"(?:[A-Za-z]+\.)?[A-Z][a-z]*\d+[a-z]")  # people write so, and code does not
_TYPE_NAME = re.compile(r"[a-z](?:Token|Secret|Key|Password)\d?$|^[A-Z][a-z]+\d+Array$")
_SENTENCE = re.compile(
    r"(?i).*\b(?:is|are|be|must|not|the|to|a|your|enter|at least|invalid|wrong|too|required|du|de"
    r"|ein\w*)\b.* .*|.* .*[.:?]"
)
_GREP_LINE_OR_ARN = re.compile(r"\w+:\d+:|\d{12}:secret:")  # the second form is a secret's name in AWS
_STAND_IN = re.compile(r"(?i)(?<![a-z])(?:test|generate|insert|set|get|from|with|todo|not|no)(?![a-z])")
_SPEAKS_OF_FLAG = re.compile(r"(?:options?|flags?|arguments?|requires|or|and)\b|[a-z]+(?: [a-z]+ [a-z]|\.)")
_PROSE = re.compile(r"[A-Z][A-Za-z,.!?']*(?: [A-Za-z,.!?']+){3,}")
_TAKES_NO_PASSWORD = re.compile(r"\b(?:mkdir|cp|git|tsc|cargo|pytest|dotnet|msbuild|compose|find|ps|ls|lsof)\b[^|;&]*$")
_URL_PATH = re.compile(r"(?:https?:|www\.)[^\s?#]*$")
_STATUS = re.compile(
    r"(?i)\b(?:error|fatal|warning|usage|no|not|cannot|could|is|are|the|found|ok|done|set|success\w*|present"
    r"|exists|\w+ed|in|to|for|please|invalid|unknown|forbidden|timeout|missing|default)\b"
)


def is_literal(candidate: Candidate) -> bool:
    """Accept anything but a placeholder."""
    return not shapes.is_placeholder(candidate.value)


def is_credential(candidate: Candidate) -> bool:
    """Accept a literal that is not made of words and numbers, as prose and variables' names are."""
    return is_literal(candidate) and not shapes.is_name(candidate.value)


def is_token(candidate: Candidate) -> bool:
    """Check a value that has a provider's prefix. A short token may happen to have no digit."""
    value = candidate.value
    if not is_literal(candidate):
        return False
    if shapes.is_words(value):
        return len(re.findall("[a-z][A-Z]", value)) >= 2
    return not (value.islower() and shapes.is_name(value) and not re.search(r"\d{6}", value))


def is_wrapped_token(candidate: Candidate) -> bool:
    """Check a provider's prefix together with the start of the next line."""
    first, _, rest = re.sub(r"[^\w.-]+", " ", candidate.value).partition(" ")
    is_whole = len(first) >= 40 and not first.startswith("eyJ")  # then the token's own rule decides
    if is_whole or shapes.is_name(rest) or shapes.is_hash(rest):
        return False
    return shapes.looks_generated(first + rest)


def has_secret_cookie(candidate: Candidate) -> bool:
    """Accept a list of cookies unless all of them are preferences, such as `theme=solarized`."""
    values = [cookie.partition("=")[2] for cookie in candidate.value.split("; ")]
    return any(len(value) >= 8 and not (shapes.is_words(value) or shapes.is_ordinary(value)) for value in values)


def is_header_credential(candidate: Candidate) -> bool:
    """Check the value of an Authorization header, which in source code is often an expression."""
    value = candidate.value
    if shapes.decoded_text(value):
        return True
    if shapes.is_code(value):
        return shapes.looks_generated(value)
    return shapes.looks_generated(value) or (is_credential(candidate) and shapes.looks_like_password(value))


def is_assigned_secret(candidate: Candidate) -> bool:
    """Check a value that is assigned to a secret's name, in code, in settings or as a flag."""
    value, matched, before, _ = candidate
    if not is_literal(candidate) or shapes.is_location(value) or labels.is_harmless_key(before):
        return False
    if re.fullmatch(r"0x\w{40}", value):  # an account's address
        return False
    if _VERSION.fullmatch(value) or _SENTENCE.fullmatch(value) or _GREP_LINE_OR_ARN.match(matched + value):
        return False
    is_quoted = matched[-1] in "\"'`"
    is_setting = bool(_SETTING.fullmatch(matched))
    if not is_quoted and shapes.is_code(value):
        if re.search(r"[(\[<]", value):
            return False
        is_password = _PASSWORD_NAME.search(matched) and _WORD_WITH_INNER_DIGIT.match(value)
        return bool(is_password) or shapes.looks_generated(value)
    if _PASSWORD_NAME.search(matched):
        return _is_assigned_password(candidate, is_quoted or is_setting)
    if shapes.is_name(value) or shapes.is_words(value):
        if _TYPE_NAME.search(value) or value.isupper() or " " in value:
            return False
        if is_setting and matched[0] != "-":
            return len(value) >= 8 and not shapes.is_ordinary(value) and not _STAND_IN.search(value)
        if _CHOSEN_NAME.search(before[-len(matched) - 10 :]):
            return len(value) >= 8 and not shapes.is_words(value)
        return shapes.looks_like_strong_password(value) or shapes.looks_random(value)
    if value.isdigit() or value.startswith("0x"):
        return len(value) >= 16
    return len(value) >= 8 and " " not in value and (shapes.looks_like_password(value) or shapes.looks_generated(value))


def _is_assigned_password(candidate: Candidate, is_data: bool) -> bool:
    """Check a password. People choose words as passwords, so those count where they cannot be code or prose."""
    value = candidate.value
    if shapes.is_words(value):
        if candidate.matched.endswith(" ") and _SPEAKS_OF_FLAG.match(value + candidate.after):
            return False
        return is_data and not _PASSWORD_NAME.search(value) and not re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value)
    if value.isdigit():
        return is_data or len(value) >= 6
    if is_data:
        return value.isascii() or any(map(str.isdigit, value))
    if shapes.is_name(value) and candidate.after.startswith((" ", ",", ")")):  # a sentence or an expression goes on
        return shapes.looks_like_password(value)
    return not _TYPE_NAME.search(value) and not shapes.is_ordinary(value)


def is_password_line(candidate: Candidate) -> bool:
    """Check the rest of a line of settings, where a password needs no quotes whatever it holds."""
    value, matched, _, _ = candidate
    if not is_literal(candidate) or shapes.is_location(value) or _VERSION.fullmatch(value):
        return False
    if re.search(r"[;&,] ?\w+=|[,;({\[]$|^[!*&]\w+$", value):
        return False
    is_variable = matched.endswith("=") and matched.removeprefix("export ").isupper()
    if shapes.is_code(value):
        return is_variable or not (value[-1] in ")]>" or re.fullmatch(r"[\w$.:?!&*+>-]+", value))
    if shapes.is_words(value):
        is_plain = re.fullmatch(r"[a-z ]+|[a-z]+(?:-[a-z]+){2,}", value)
        return bool(is_plain) and not _PASSWORD_NAME.search(value) and not _STATUS.fullmatch(value)
    if value.isdigit():
        return "word" in matched.lower()
    return is_variable or (value[-1] not in ")}" and not shapes.is_ordinary(value))


def is_named_secret(candidate: Candidate) -> bool:
    """Check a value that merely stands next to a secret's name, where another name or a word is as likely."""
    value = candidate.value
    if value[0] in "+,)]" or _TYPE_NAME.search(value) or labels.is_harmless_key(candidate.before):
        return False
    if _PASSWORD_NAME.search(candidate.matched) and shapes.looks_like_password(value):
        return True
    return shapes.looks_generated(value) or shapes.looks_like_strong_password(value)


def is_named_password(candidate: Candidate) -> bool:
    """Check a word in a password's place, where other words may stand too."""
    return shapes.looks_like_password(candidate.value)


def is_short_named_password(candidate: Candidate) -> bool:
    """Check a value under a name such as `pass`, which test runners and compilers use too."""
    value = candidate.value
    if re.search(r"--- PASS|_(?:HASH|FILE|PATH|POLICY|REGEX|PATTERN|ALGO)", candidate.before):
        return False
    if re.search(r"[,;|]\w+[=:]", value) or (shapes.is_hash(value) and len(value) < 16):
        return False
    if shapes.is_name(value) and not value.islower():
        return shapes.looks_like_strong_password(value)
    return shapes.looks_like_password(value)


def is_password_flag(candidate: Candidate) -> bool:
    """Check the value of `-p`, which to many programs means a path, a port or a package."""
    if _TAKES_NO_PASSWORD.search(candidate.before):
        return False
    if re.search("[/=:]", candidate.value):
        return False
    return is_strong_password(candidate) or (" -u " in candidate.before and shapes.looks_generated(candidate.value))


def is_element_secret(candidate: Candidate) -> bool:
    """Check the text of an XML element that is named for a secret."""
    if "</key>" in candidate.matched:  # a property list, in which many names end in "Key"
        return is_named_secret(candidate)
    if shapes.is_words(candidate.value) and not _PASSWORD_NAME.search(candidate.matched):
        return False
    return is_literal(candidate)


def is_told_in_quotes(candidate: Candidate) -> bool:
    """Check what a sentence quotes as a password, which may be several plain words."""
    value = candidate.value
    return is_literal(candidate) and not _STATUS.search(value) and not _SENTENCE.fullmatch(value)


def is_key(candidate: Candidate) -> bool:
    """Accept a value that looks generated. This is for names under which other things are common too."""
    value = candidate.value
    if labels.is_public(candidate.before) or _TYPE_NAME.search(value) or shapes.is_public(value):
        return False
    return shapes.looks_generated(value)


def is_key_but_no_hash(candidate: Candidate) -> bool:
    """Accept a generated value under a name such as `key`, where a hash is more likely than a hexadecimal key."""
    return is_key(candidate) and shapes.looks_random(candidate.value)


def is_strong_password(candidate: Candidate) -> bool:
    """Accept a value that looks like little else than a password."""
    return shapes.looks_like_strong_password(candidate.value)


def is_generated_key(candidate: Candidate) -> bool:
    """Check a value that has nothing but its randomness to mark it as a secret."""
    value = candidate.value
    if len(value) < 32 or not shapes.looks_random(value) or shapes.is_location(value):
        return False
    if _PROSE.fullmatch(shapes.decoded_text(value)):
        return False
    if candidate.before.endswith(("h1:", "SHA256:")) or re.match(r"\.(?:[a-z]{2,4})\b|@[a-z]", candidate.after):
        return False  # a digest, a file's name or a message's id
    return not labels.is_public(candidate.before) and not _URL_PATH.search(candidate.before)


def is_generated_password(candidate: Candidate) -> bool:
    """Check a word with symbols in it that has nothing but its randomness to mark it as a password."""
    value = candidate.value
    if not 10 <= len(value) <= 64 or re.search(r"&&|\$\$|%[\dA-F]{2}", value) or labels.is_public(candidate.before):
        return False
    if not all(re.search(kind, value) for kind in ("[a-z]", "[A-Z]", r"\d")):
        return False
    pieces = re.split(r"\W", value)
    return not shapes.is_name("".join(pieces)) and not shapes.is_name(" ".join(pieces))


def is_word_among_secrets(candidate: Candidate) -> bool:
    """Check any word of a text that comes from a store of secrets or from a file of credentials."""
    value, _, before, after = candidate
    if value.islower() and value.isalpha() and len(value) < 16:  # most words, and the quickest test
        return False
    if labels.is_public(candidate.before) or shapes.is_public(value) or re.match(r"""[\\"']* ?[:=]""", after):
        return False
    if re.match(r"//|[A-Z_\d]{3,}=|[a-z_.-]{3,}=", value):  # the rest of a URL, or a name with a short value
        return False
    is_alone = not (before + after).strip(" \t\r\"'%")
    if shapes.is_hash(value) and "-" in value:  # stores list their own UUIDs beside the secrets
        return shapes.looks_generated(value) and (is_alone or labels.is_secret(before))
    if is_alone or labels.is_secret(before):
        return shapes.looks_like_password(value) or shapes.looks_generated(value)
    return shapes.looks_generated(value) or shapes.looks_like_strong_password(value) or bool(shapes.decoded_text(value))


def is_lone_secret(candidate: Candidate) -> bool:
    """Check the only word that a command printed, when the command speaks of a secret."""
    return not shapes.is_public(candidate.value) and is_strong_password(candidate)


def is_printed_password(candidate: Candidate) -> bool:
    """Check a line from a command that prints a password. It is one, unless it reads as a message or a setting."""
    value = candidate.value
    if shapes.is_placeholder(value) or shapes.is_location(value) or re.match(r"[\w.-]+(?:=.|: |:$)", value):
        return False
    if " " in value:
        return bool(re.fullmatch(r"[a-z]+(?: [a-z\d]+){2,}", value)) and not _STATUS.search(value)
    return not _STATUS.fullmatch(value.rstrip(".!")) and (value.isdigit() or not shapes.is_ordinary(value))


def is_field_of_credentials(candidate: Candidate) -> bool:
    """Check a password's field in a file of credentials, where even a plain word is one."""
    value = candidate.value
    if not is_literal(candidate) or _STATUS.fullmatch(value):
        return False
    return value.isdigit() or not shapes.is_ordinary(value)
