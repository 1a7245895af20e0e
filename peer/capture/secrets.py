"""What a secret looks like. Patterns are RE2; the last group that takes part in a match is the secret."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple


class Rule(NamedTuple):
    label: str
    pattern: str
    confirms: Callable[[str, str], bool] | None = None  # given the secret, and what the pattern matched before it


_PLACEHOLDER = re.compile(
    r"""^[$%<{\[(*&@#.…\\/~-]*$
      | ^(?:\$[A-Za-z_]+\d?$|\$[A-Z_][A-Z\d_]*\b|\$[{(]|%[\w(]+[%)]|%s|<|\{|\[|\#\{|\(|~/|\.\.?/)
      | \.\.\.|…|\*\*\*|xxxx|\$\{|\{\{|REDACTED|placeholder|^your|[_-]here$
      | ^(?:true|false|null|none|nil|undefined|string|str|required|optional|password|pass|passwd|secret|token|pwd)$""",
    re.I | re.X,
)
_CODE = re.compile(r"[A-Za-z_$][\w$]*(?:(?:[?!]?\.|::|->)[A-Za-z_$][\w$]*)+!?|[\w$.:]+[(\[<].*|[&*!+][A-Za-z_.]+")
_WORDS = re.compile(
    r"[_$]*(?:[A-Z]?[a-z]+|[A-Z]+)(?:[_\-./: ]*(?:[A-Z][a-z]+|[A-Z]+(?![a-z]))|[_\-./: ]+[a-z]+)*+[.:!?]?"
)
_LOCATION = re.compile(r"[a-z][a-z+]*://|/[\w.-]+/|[A-Z]:\\")
_PASSWORD_NAME = re.compile(r"(?i)pass(?:word|wd|phrase)?|pwd")
_SETTING = re.compile(r"[A-Z\d_]+=[\"']?|-.*")
_PUBLIC_ID = re.compile(
    r"(?:sha\d+|h1)[-:=]|(?:srv)?toolu_|(?:msg|req|call|resp|rs|fc|chatcmpl|session)[_-]|AAAA[BCE]|(?i:[0-9a-f-]+)$"
)
_WORD = re.compile(r"[A-Z]?[a-z]{3,}")


def is_literal(value: str, _before: str = "") -> bool:
    return not _PLACEHOLDER.search(value)


def is_credential(value: str, _before: str = "") -> bool:
    """Tell a value from the prose or the variable that may stand in its place."""
    return is_literal(value) and not _WORDS.fullmatch(value)


def is_assigned_secret(value: str, before: str) -> bool:
    if not is_literal(value) or _LOCATION.match(value):
        return False
    quoted, setting = before[-1] in "\"'`", _SETTING.fullmatch(before)
    if not quoted and _CODE.fullmatch(value):
        return False
    if _PASSWORD_NAME.search(before):
        # People choose words as passwords, so only a bare word in code or prose is let through.
        if _WORDS.fullmatch(value):
            return bool(setting or quoted) and not _PASSWORD_NAME.search(value)
        return len(value) >= 6 or not value.isdigit() or bool(setting)
    if _WORDS.fullmatch(value):
        return (bool(setting) and len(value) >= 8 and not value.isupper()) or looks_random(value)
    return len(value) >= (16 if value.isdigit() else 8) and " " not in value


def looks_random(value: str, _before: str = "") -> bool:
    """Tell a generated key from an identifier or a path: it keeps changing case, and spells few words."""
    if len(value) < 24 or _PUBLIC_ID.match(value):
        return False
    sample = value[:256]
    spelled = len("".join(_WORD.findall(sample)))
    if spelled > 0.55 * len(sample):  # most candidates, and the quickest test
        return False
    kinds = [c.islower() + 2 * c.isupper() for c in sample if c.isalnum()]
    if min(kinds.count(1), kinds.count(2)) < len(kinds) / 7:
        return False
    changes = sum(left != right for left, right in pairwise(kinds))
    separators = len(sample) - len(kinds)
    return changes >= 0.4 * len(kinds) and spelled <= 0.55 * len(kinds) and separators <= 2 + len(sample) / 10


def is_generated_key(value: str, _before: str) -> bool:
    return len(value) >= 32 and looks_random(value) and not (value.startswith("/") and _LOCATION.match(value))


def _token(label: str, *shapes: str) -> Rule:
    # The escapes are how a line starts inside a JSON string or a URL.
    return Rule(label, rf"(?:\b|_|\\[nrt]|%[0-9A-F]{{2}})({'|'.join(shapes)})", is_credential)


_NAME = (
    r"(?i:pass(?:word|wd|phrase)|[_.]pass|[_.;-]pwd|secret|token|credentials?|_auth"
    r"|(?:api|access|secret|private|auth|account|signing|encryption|master|license|client|app|service|role)[_.-]?key)"
    r"(?i:[_-]?(?:base|value|data|prod|dev|test|live|[0-9]))?"
)
_VALUE = (
    r"""(?:\\?"([^"\n\\]{4,256})\\?"|'([^'\n]{4,256})'|\\?["'`]?([^\s"'`,;&\\=>:][^\s"'`,;&\\]{2,}[^\s"'`,;&\\)}\]]))"""
)
_KEY_CHARACTER = r"[A-Za-z0-9+/_-]"
# What is common in a generated key and rare in a name, where a capital starts a word.
_ODDITY = r"(?:[a-z][A-Z][a-z]?[A-Z0-9]|[A-Z][0-9]|[0-9][A-Z])"
_GENERATED = rf"(?:\\[nrt])?({_KEY_CHARACTER}*(?:{_ODDITY}{_KEY_CHARACTER}*){{2}}=?=?)"
_PEM_NAME = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_PEM_GAP = r"""(?:[\s"',+>#]|\\+[nr]|[0-9]+(?:→|\t))"""
_PEM_LINES = rf"(?:{_PEM_GAP}*(?:[A-Za-z0-9+/=]{{16,}}|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*))+"
_PEM_END = rf"(?:{_PEM_GAP}*[A-Za-z0-9+/=]+){{0,2}}{_PEM_GAP}*-----END {_PEM_NAME}"

# Where two rules cover the same text, the earlier one names it.
RULES = (
    Rule("private-key", rf"-----BEGIN {_PEM_NAME}{_PEM_LINES}(?:{_PEM_END})?"),
    _token("private-key", r"AGE-SECRET-KEY-1[0-9A-Z]{50,}"),
    _token("anthropic-key", r"sk-ant-[\w-]{20,}"),
    _token("openai-key", r"sk-(?:proj|svcacct|admin|or-v1)-[\w-]{20,}", r"sk-[A-Za-z0-9]{20,}"),
    _token("github-token", r"gh[pousr]_[A-Za-z0-9]{20,}", r"github_pat_\w{22,}"),
    _token("gitlab-token", r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{20,}(?:\.\w+)*"),
    Rule("aws-key", r"(?:\b|\\n)((?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16})\b"),
    _token("google-key", r"AIza[\w-]{30,}", r"ya29\.[\w.-]{20,}", r"GOCSPX-[\w-]{20,}", r"1//0[\w-]{30,}"),
    _token("slack-token", r"xox[abeprs]-[\w-]{10,}", r"xapp-[0-9]-[\w-]{10,}"),
    _token("stripe-key", r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}", r"whsec_[A-Za-z0-9+/]{24,}"),
    _token("package-token", r"npm_[A-Za-z0-9]{30,}", r"pypi-Ag[\w-]{40,}", r"dckr_pat_[\w-]{20,}", r"rubygems_\w{40,}"),
    _token(
        "api-key",
        r"(?:hf_|gsk_|xai-|r8_|pplx-|lin_api_|ntn_|sbp_|sb_secret_|glsa_|pul-|dop_v1_|doo_v1_)[A-Za-z0-9]{30,}\w*",
        r"(?:nvapi-|tskey-|hv[sb]\.|ATATT|sntry[su]_|figd_|PMAK-|dp\.[ps]t\.|tvly-|sq0(?:atp|csp)-)[\w=-]{24,}",
        r"(?:shp(?:at|ss|ca|pa)_|dapi|key-|SK)[0-9a-f]{32}\b",
        r"SG\.[\w-]{16,}\.[\w-]{30,}",
        r"(?:bot)?[0-9]{8,10}:AA[\w-]{30,}",
    ),
    _token("jwt", r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*(?:\.[\w-]{8,}\.[\w-]{8,})?"),
    Rule("webhook", r"(?:hooks\.slack\.com/[a-z]+|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})", is_credential),
    Rule("url-password", r"""://[^\s/:@"'<>\[]*:([^\s/"'<>]+)@[\w\[$-]""", is_literal),
    Rule("url-password", r"""://([\w.%-]{20,})(?::[\w-]*)?@[\w\[]""", is_credential),
    Rule("url-signature", r"(?i)[?&](?:sig|signature|x-amz-signature|key|code)=([\w%+/.~=-]{20,})", is_credential),
    Rule(
        "authorization",
        r"""(?i:authorization\\?["']?\]?\s?[:=,]\s?\\?["']?(?:[a-z]+ )?|\bbearer )([\w.~+/=-]{8,})""",
        lambda value, _: is_credential(value) and not _CODE.fullmatch(value),
    ),
    Rule("cookie", r"""(?i)\bcookie\\?["']?: \\?["']?([\w.-]+=[^\s"'\\;]{8,}(?:; [\w.-]+=[^\s"'\\;]+)*)""", is_literal),
    Rule("password", r"""\bcurl [^\n|]*?(?:-u ?|--user[ =])["']?[^\s:"']+:([^\s"']+)""", is_literal),
    Rule("password", r"""\b(?:mysql\w*|mariadb)(?: [^\n|;&]*?)? -p["']?([^\s"']{3,})""", is_literal),
    Rule(
        "password",
        r"""\b(?:(?:sshpass|docker login[^\n|;&]*?) -p|redis-cli[^\n|;&]*? -a) ?["']?([^\s"']+)""",
        is_literal,
    ),
    Rule("password", r"(?:(?i:identified by)|(?i:with|encrypted|login) (?i:password)) '([^'\n]+)'", is_literal),
    Rule("password", r"\bmachine \S+\s+login \S+\s+password (\S+)", is_literal),
    Rule("password", r"(?i)<(?:password|secret|token|apikey)>([^<\s]{4,})</", is_literal),
    Rule("password", r"""(?i)\bpass(?:word|phrase) is:? ["'`]?([^\s"'`]{5,}[^\s"'`.,)])""", is_credential),
    Rule("secret", rf"""--[a-z-]*(?:password|passphrase|secret|token|api-?key)[ =]{_VALUE}""", is_assigned_secret),
    Rule(
        "secret",
        rf"""{_NAME}\\?["']?\]?(?:: ?(?:str|string) )?[ \t]*(?::=|=>|[:=])[ \t]*{_VALUE}""",
        is_assigned_secret,
    ),
    Rule("secret", r"""_KEY=["']?([\w+/=-]{16,})""", is_credential),
    Rule("high-entropy", _GENERATED, is_generated_key),
)
