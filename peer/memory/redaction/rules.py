"""All the built-in rules, with those that rely on evidence from the command or on randomness alone.

When they come to find more, raise `RULES_VERSION` in `service.py`, so that what is stored is cleaned too.
"""

from peer.memory.redaction.evidence import Evidence
from peer.memory.redaction.name_rules import NAME_RULES
from peer.memory.redaction.position_rules import POSITION_RULES
from peer.memory.redaction.rule import Rule
from peer.memory.redaction.token_rules import TOKEN_RULES
from peer.memory.redaction.validators import (
    is_field_of_credentials,
    is_generated_key,
    is_generated_password,
    is_literal,
    is_lone_secret,
    is_named_password,
    is_printed_password,
    is_word_among_secrets,
)

_KEY_CHARACTER = r"[A-Za-z0-9+/_-]"
# Neighbouring characters that are common in a generated key and rare in a name, where a capital starts a word.
_RANDOM_PAIR = r"(?:[a-z][A-Z][a-z]?[A-Z0-9]|[A-Z][0-9]|[0-9][A-Z])"
_GENERATED = rf"(?:\\[nrt])?({_KEY_CHARACTER}*(?:{_RANDOM_PAIR}{_KEY_CHARACTER}*){{3}}=?=?)"
# Base64 that is no secret.
_PUBLIC_BLOCK = (
    r"-----BEGIN [A-Z0-9 ]*(?:CERTIFICATE|PUBLIC KEY|SIGNATURE|REQUEST|PARAMETERS)[A-Z ]*-----[^-]*"
    r"|;base64,[A-Za-z0-9+/=]+|\b(?:ssh-[a-z0-9]+|nistp[0-9]+) AAAA\S+|\bk=\w+; ?p=\S+"
)
_PGPASS_FIELDS = r"[\w.*/-]+:(?:[0-9]+|\*):[\w*-]+:[A-Za-z_*][\w.@*-]*:"  # host, port, database and user
# What may stand before a value in the same word: an escaped line break, `user:`, `file:12:` or `NAME=`.
_LABEL = rf"(?:\\[nrt])?(?:{_PGPASS_FIELDS}|[\w.@/-]+:(?:[0-9]+:)?)?(?:[A-Z_0-9]+=|[a-z_.-]{{3,}}=)*"
_PASSWORD_CHARACTER = r"[A-Za-z0-9!#$%^&*@]"
_INNER_SYMBOL = r"(?:[0-9][!#$&*@^][A-Za-z]|[A-Za-z][!#$&^][0-9]|[a-z][!$&^][A-Z]|[A-Z][!#$&^][a-z])"
_LONG_RUN = rf"{_RANDOM_PAIR}(?:{_KEY_CHARACTER}*{_RANDOM_PAIR}){{2}}"

_EVIDENCE_RULES = (
    Rule(
        "password",
        r"""(?m)\b(?i:password|passwd|pass)(?:[ \t]+|[ \t]*[=:][ \t]*)["']?([^\s"'=:][^\s"']{3,})["']?(?:\r?$"""
        r"""| login | account )""",
        is_field_of_credentials,
        needs=Evidence.SECRETS,
    ),
    Rule(
        "password",
        rf"""(?m)(?:^|[\s"']){_PGPASS_FIELDS}([^\s"']+)""",
        is_literal,
        needs=Evidence.SECRETS,
    ),
    Rule(
        "secret",
        rf"""{_PUBLIC_BLOCK}|{_LABEL}([^\s"'`=:][^\s"'`]{{5,}}[^\s"'`,;\\])""",
        is_word_among_secrets,
        needs=Evidence.SECRETS,
    ),
    Rule(
        "password",
        r'\A\s*"?([^\s"][^\n]{4,}[^\s"])"?\s*\z',
        is_printed_password,
        needs=Evidence.PASSWORD,
        is_guess=True,
    ),
    Rule("password", r"\A\s*(\S{6,})\r?(?:\n|\z)", is_named_password, needs=Evidence.PASSWORD),
    Rule("secret", rf'\A\s*"?{_LABEL}([^\s"]{{8,}})"?\s*\z', is_lone_secret, needs=Evidence.MENTION, is_guess=True),
)

# Where two rules cover the same text, the earlier one names it.
RULES = (
    *TOKEN_RULES,
    *POSITION_RULES,
    *(rule._replace(follows_name=True) for rule in NAME_RULES),
    *_EVIDENCE_RULES,
    # Words, a number and a symbol: how people meet a password policy, and how little else is written.
    Rule(
        "password",
        r"""(?:^|[\s"'`=:/])((?:[A-Z][a-z]{2,}[._-]?){2,}[0-9]{2,}[!#$%@*]+)(?:$|[\s"'`,.)\\])""",
        prefilter=r"[a-z][._-]?[0-9][0-9]+[!#$%@*]",
        is_guess=True,
    ),
    Rule(
        "password",
        rf"""(?:^|[\s"'`=:/])({_PASSWORD_CHARACTER}*{_INNER_SYMBOL}{_PASSWORD_CHARACTER}*)(?:$|[\s"'`,\\]|\.\s|\.$)""",
        is_generated_password,
        prefilter=_INNER_SYMBOL,
        is_guess=True,
    ),
    Rule("high-entropy", f"{_PUBLIC_BLOCK}|{_GENERATED}", is_generated_key, _LONG_RUN, is_guess=True),
)
