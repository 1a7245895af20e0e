"""What a secret looks like. Patterns are RE2; the last group that takes part in a match is the secret."""

from collections.abc import Callable
from typing import NamedTuple

from peer.capture.judging import (
    is_assigned_secret,
    is_credential,
    is_generated_key,
    is_header_credential,
    is_key,
    is_literal,
    is_named_secret,
    is_password_line,
    is_set_key,
    is_token,
)


class Rule(NamedTuple):
    label: str
    pattern: str
    confirms: Callable[[str, str], bool] | None = None  # given the secret, and what the pattern matched before it
    sign: str = ""  # a simpler pattern, found wherever this one is; all rules are first sought together, by these


def _token(label: str, *shapes: str) -> Rule:
    # The escapes are how a line starts inside a JSON string or a URL.
    return Rule(label, rf"(?:\b|_|\\[nrt]|%[0-9A-F]{{2}})({'|'.join(shapes)})", is_token)


def _password(sign: str, pattern: str) -> Rule:
    return Rule("password", pattern, is_literal, sign)


_PASSWORD = r"(?i:pass(?:word|wd|phrase)|[_.]pass|[_.;-]pwd|_pw)"
_NAME = (
    rf"(?:{_PASSWORD}|(?i:secret|token|credentials?|_auth|\bpsk"
    r"|(?:api|access|secret|private|auth|account|signing|encryption|master|license|client|app|service|role)[_.-]?key))"
    r"(?i:[_-]?(?:base|value|data|prod|dev|test|live|[0-9]))?"
)
_VAGUE_NAME = r"(?:[A-Za-z0-9]+(?:(?i:[_-]key)|Key)|_PAT|(?i:salt|\bappid)|(?:KEY|SECRET|TOKEN)(?:_[A-Z0-9]+)+)"
_QUOTE = r"""(?:\\*["'])"""  # each layer of JSON adds backslashes
_QUOTED = r"""(?:"((?:[^"\n\\]|\\["\\]){4,})"|\\*"([^"\n\\]{4,})\\*"|'([^'\n]{4,})')"""
_VALUE = rf"""(?:[bru]?{_QUOTED}|\\?["'`]?([^\s"'`,;&\\=>:][^\s"'`,;&\\]{{2,}}[^\s"'`,;&\\)}}\]]))"""
_IS = rf"(?:{_QUOTE}?\]?(?:: ?&?(?:str|[sS]tring) )?[ \t]*(?::=|\?=|=>|[:=])|\*\*:|:\*\*)[ \t]*"
_BREAK = r"(?:\r?\n|\\n)[-+]?[ \t]+"
_ARGUMENT = r"""["']?([^\s"'-][^\s"']*)"""
_WORDS_ON = r"(?: (?:[^\n|;&]|\\\n)*?)?"  # more of the same command
_COOKIE = r"""[\w.-]+=[^\s"'\\;]"""
_UUID = r"[0-9a-f]{8}-[0-9a-f-]{27}"
_KEY_CHARACTER = r"[A-Za-z0-9+/_-]"
# What is common in a generated key and rare in a name, where a capital starts a word.
_ODDITY = r"(?:[a-z][A-Z][a-z]?[A-Z0-9]|[A-Z][0-9]|[0-9][A-Z])"
_GENERATED = rf"(?:\\[nrt]|h1:|SHA256:)?({_KEY_CHARACTER}*(?:{_ODDITY}{_KEY_CHARACTER}*){{2}}=?=?)"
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
        r"(?:sk_|dor_v1_|xkeysib-|lsv2_[ps][tk]_|fc-|bkua_|sq[apu]_|sgp_|jina_|pat\w{14}\.)[0-9a-f]{32}[\w-]*",
        rf"(?:sk-lf-|pat-(?:na|eu)[0-9]-|HRKU-){_UUID}",
        r"npg_[A-Za-z0-9]{12}\b|NRAK-[A-Z0-9]{27}|(?:csk-|oy2)[a-z0-9]{43,}",
        r"SG\.[\w-]{16,}\.[\w-]{30,}",
        r"(?:bot)?[0-9]{8,10}:AA[\w-]{30,}",
    ),
    Rule(
        "api-key",
        r"\b[0-9a-f]{32}-us[0-9]+\b|\bK10[0-9a-f]+::\w+:\w+|[\w.~-]{3}[78]Q~[\w.~-]{31,}",
        sign=r"-us[0-9]|\bK10|[78]Q~",
    ),
    Rule("api-key", r"\b[MNO][\w-]{23,}\.G[\w-]{5}\.[\w-]{27,}", is_key, sign=r"\.G[\w-]{5}\."),
    Rule("api-key", r"(?:infura\.io/v3|alchemy\.com/v2)/([\w-]{20,})", is_credential),
    Rule("password-hash", r"\$2[aby]\$[0-9]{2}\$[./A-Za-z0-9]{53}"),
    _token("jwt", r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*(?:\.[\w-]{8,}\.[\w-]{8,})?"),
    Rule("webhook", r"(?:hooks\.slack\.com/[a-z]+|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})", is_credential),
    Rule("url-password", r""":\\?/\\?/[^\s/:"'<>\[]*:([^\s/"'<>]+)@[\w\[$-]""", is_literal),
    # With a slash in it, unless that follows a port.
    Rule("url-password", r"""://[\w.-]*:([0-9]*[A-Za-z+][\w+=]*/[\w+/=]*)@\w""", is_literal),
    Rule("url-password", r"""\w:([^\s:"']*[^\s:"'\]])@(?:tcp|unix)\(""", is_literal, sign=r"@(?:tcp|unix)\("),
    Rule("url-password", r"jdbc:oracle:\w+:\w+/([^\s@]+)@", is_literal),
    Rule("url-password", r"""://([\w.%-]{20,})(?::[\w-]*)?@[\w\[]""", is_credential),
    Rule("url-signature", r"(?i)[?&](?:sig|signature|x-amz-signature|key|code)=([\w%+/.~=-]{20,})", is_credential),
    Rule(
        "authorization",
        rf"(?i:authorization{_QUOTE}?\]?\s?[:=,]\s?{_QUOTE}?(?:[a-z-]+ )?|\bbearer )([\w.~+/=-]{{8,}})",
        is_header_credential,
    ),
    Rule("authorization", rf"\bauth{_QUOTE}: ?{_QUOTE}([A-Za-z0-9+/]{{12,}}=*){_QUOTE}", is_credential),
    Rule(
        "cookie",
        rf"(?:(?i:\bcookie){_QUOTE}?: |\bcurl{_WORDS_ON} (?:-b|--cookie) ){_QUOTE}?"
        rf"((?:{_COOKIE}*; )*{_COOKIE}{{8,}}(?:; {_COOKIE}+)*)",
        is_literal,
        sign=r"(?i:cookie)|curl ",
    ),
    _password(
        "curl | -a ", rf"""\b(?:curl{_WORDS_ON} (?:-u ?|--user[ =])|https?{_WORDS_ON} -a )["']?[^\s:"']+:([^\s"']+)"""
    ),
    _password("mysql|mariadb", r"""\b(?:mysql\w*|mariadb)(?: [^\n|;&]*?)? -p["']?([^\s"']{3,})"""),
    _password(
        "sshpass| login|mongo|redis-cli|sqlcmd|ldap",
        rf"\b(?:(?:sshpass|(?:(?:docker|podman|registry|az|oc) login|mongo(?:sh|dump|restore)){_WORDS_ON}) -p"
        rf"|redis-cli{_WORDS_ON} -a|sqlcmd{_WORDS_ON} -P|ldap[a-z]+{_WORDS_ON} -w) ?{_ARGUMENT}",
    ),
    _password(
        "pass[io :]|htpasswd",
        rf"(?: -(?:store|key)pass | -pass(?:in|out)? pass:|\bhtpasswd -[a-zA-Z]*b[a-zA-Z]* \S+ \S+ ){_ARGUMENT}",
    ),
    _password("sudo -S|-stdin", rf"\becho (?:-n )?{_ARGUMENT}{_QUOTE}? ?\| ?(?:sudo -S|[^\n|]*--password-stdin)"),
    _password(
        "smbclient|lftp|zip |nmcli|SecureString",
        rf"\b(?:smbclient{_WORDS_ON} -U \S+%|lftp{_WORDS_ON} -u \w+,|(?:un)?zip{_WORDS_ON} -P "
        rf"|nmcli{_WORDS_ON} password |ConvertTo-SecureString (?:-String )?){_ARGUMENT}",
    ),
    _password("getConnection", r'getConnection\([^,\n]+, ?"[^"\n]*", ?"([^"\n]+)"'),
    _password("chpasswd", rf"\becho {_QUOTE}?\w+:{_ARGUMENT}{_QUOTE}? ?\| ?(?:sudo )?chpasswd"),
    _password(
        "(?i)(?:by|password) '",
        r"(?i)(?:identified (?:with \w+ )?by|(?:with|encrypted|login|(?:user|role) \w+) password) '([^'\n]+)'",
    ),
    _password(r"\spassword ", r"\bmachine \S+\s+login \S+\s+password (\S+)"),
    _password(":(?:543[0-9]|6432):", r"(?m)^[\w.*-]+:(?:543[0-9]|6432):[\w*-]+:[\w.-]+:(\S+)$"),  # .pgpass
    _password(
        "(?i)(?:password|secret|token|apikey)>", r"(?i)<(?:\w+:)?\w*(?:password|secret|token|apikey)>([^<\s]{4,})</"
    ),
    _password(r"auth ?= ?\(|BasicAuth", r"""(?:\bauth ?= ?|BasicAuth)\(["'][^"'\n]*["'], ?["']([^"'\n]+)["']\)"""),
    _password("(?i)mnemonic|seed_?phrase", r"""(?i:mnemonic|seed_?phrase)["']? ?[:=] ?["']?((?:[a-z]+ ){11,}[a-z]+)"""),
    Rule("password", r"""(?i)\bpass(?:word|phrase) is:? ["'`]?([^\s"'`]{5,}[^\s"'`.,)])""", is_credential),
    Rule("secret", r"""(?i)\b(?:key|token|secret) is:? ["'`]?([\w+/=-]{20,})""", is_key),
    Rule(
        "secret",
        rf"(?:--[a-z-]*(?:password|passphrase|secret|token|(?:api|access|secret|private)-?key)"
        rf"|--requirepass)[ =]{_VALUE}",
        is_assigned_secret,
    ),
    Rule("secret", rf"(?:[0-9]{{12}}:)?{_NAME}{_IS}{_VALUE}", is_assigned_secret, sign=_NAME + _IS),
    Rule("secret", rf"PASS={_VALUE}|\bpass{_IS}{_QUOTED}", is_named_secret),
    Rule(
        "secret",
        rf"(?m)(?:^|[\t→])[-+ ]*(?:export )?[\w.-]*{_PASSWORD}(?:=|: )"
        r"""((?:[a-z]{4} ){3}[a-z]{4}|[^\s"'`\\]{6,})\r?$""",
        is_password_line,
        sign=f"{_PASSWORD}[=:]",
    ),
    # A name and its value as two fields, two arguments or two cells; and the default for a variable.
    Rule(
        "secret",
        rf"{_NAME}(?:{_QUOTE}?,?(?: |{_BREAK})?{_QUOTE}?(?i:value){_IS}|: [>|]-?{_BREAK}|:-| \| ){_VALUE}",
        is_named_secret,
        sign=rf"{_NAME}(?:[\s\\\"',+-]*n?[\s\\\"'+-]*(?i:value)|: [>|]|:-| \| )",
    ),
    Rule(
        "secret",
        rf"{_NAME}(?:{_QUOTE}, ?|{_QUOTE}?[)\]]? (?:\|\||\?\?|or) ?| ){_QUOTED}",
        is_named_secret,
        sign=rf"{_NAME}(?:{_QUOTE},|{_QUOTE}?[)\]]? (?:\|\||\?\?|or))? ?{_QUOTE}",
    ),
    Rule(
        "secret",
        rf"(?:\b(?:ENV|setenv|set(?: -[a-zA-Z]+)?|\w+_header) \S*{_NAME}| -(?:token|password)|\brequirepass"
        rf"|\badd-authtoken|\b(?:vault|wandb) login|\bgh secret set \w+ (?:-b|--body)) {_VALUE}",
        is_named_secret,
        sign=rf"{_NAME} |requirepass| login ",
    ),
    Rule("secret", r"""[A-Z0-9]*_KEY=["']?([\w+/=-]{16,})""", is_set_key, sign="_KEY="),
    Rule(
        "secret",
        rf"{_VAGUE_NAME}{_IS}{_QUOTE}?([\w+/=-]{{20,}})",
        is_key,
        sign=rf"(?:(?i:key|salt|appid)|_PAT|(?:KEY|SECRET|TOKEN)_[A-Z0-9_]+){_IS}{_QUOTE}?[\w+/=-]{{20}}",
    ),
    Rule("high-entropy", _GENERATED, is_generated_key),
)
