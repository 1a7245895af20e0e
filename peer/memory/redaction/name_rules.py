"""Rules for secrets that follow a name such as `password`: in settings, code, tables and prose."""

from peer.memory.redaction import layouts
from peer.memory.redaction.rule import QUOTE, Rule
from peer.memory.redaction.validators import (
    is_assigned_secret,
    is_key,
    is_key_but_no_hash,
    is_named_password,
    is_named_secret,
    is_password_line,
    is_short_named_password,
    is_told_in_quotes,
)

_PASSWORD = r"(?i:pass(?:word|wd|phrase|code)|[_.]pass|[_.;-]pwd|(?:_|root|bind)pw|(?:root|admin|db|user)pass)"
_KEY_KINDS = (
    "api|access|secret|private|auth|account|signing|encryption|master|license|client|app|service|role|shared|admin"
    "|subscription|unseal|recovery"
)
_NAME = (
    rf"(?:{_PASSWORD}|(?i:secret|token|credentials?|[_-]auth|\bpsk|(?:{_KEY_KINDS})[_. -]?key))"
    r"(?i:[_ -]?(?:base|value|data|string|prod|dev|test|live|[0-9]))?"
)
_SHORT_NAME = r"(?:PASS|\b(?i:pass|pwd?|creds|key content|community|passwort|contraseña|senha))"
_VAGUE_NAME = (
    r"(?:(?:(?i:[_-]key)|Key)[0-9]?|_PAT|(?:KEY|SECRET|TOKEN)(?:_[A-Z0-9]+)+"
    r"|(?i:salt|pepper|\bappid|encrypt|sonar\.login|\bauth|bearer|cookie|secret_?id|sessid|x-session(?:-id)?))"
)
_QUOTED = r"""(?:"((?:[^"\n\\]|\\["\\]){4,})"|\\*"([^"\n\\]{4,})\\*"|'([^'\n]{4,})')"""
_VALUE = rf"""(?:[bru]?{_QUOTED}|\\?["'`]?([^\s"'`,;&\\=>:][^\s"'`,;&\\]{{2,}}[^\s"'`,;&\\)}}\]]))"""
_ASSIGNMENT = rf"(?:{QUOTE}?\]?(?:: ?&?(?:str|[sS]tring) )?[ \t]*(?::=|\?=|=>|[:=])|\*\*:|:\*\*)[ \t]*"
_LINE_BREAK = r"(?:\r?\n|\\n)[-+]?[ \t]+"
_LINE_START = r"(?m)(?:^|\t|→)[-+ ]*"  # after a line's number or a diff's sign, if there is one
_COLUMN = r"(?i:pass(?:word|wd)|secret|token|(?:api|access|secret)[_ ]?key|authentication_string)"
_TOLD = (
    r"(?i:pass(?:word|phrase|code|wort)|\b(?:pwd?|pass is|creds|credentials|(?:default|admin) login|(?:log ?"
    r"|sign )in (?:as|with|using"
    r"|is))|mot de passe|contraseña)"
)
_RANDOM_START = r"(?:[0-9][A-Za-z]+[0-9]+[A-Za-z]|[a-z][A-Z][a-z]?[A-Z0-9])"

# Every rule below contains one of these words. Their prefilters make a second pass, over text that has one.
NAME_WORDS = (
    r"(?i)(?:pass(?:word|wd|phrase|code|wort|e)?|pwd?|psk|secret|token|key|creds|credentials?|auth|login"
    r"|(?:log|sign) in(?:to)?|unlock"
    r"|community|senha|_pat|salt|pepper|appid|encrypt|bearer|cookie|sess(?:id|ion-id)|x-session|authentication_string)"
    r"(?:base|value|data|string|prod|dev|test|live|id)?(?:[^a-z]|$)|contrase| pin |密码"
)
NAME_RULES = (
    # Told in prose, by a person or in a program's log.
    Rule("password", rf"{_TOLD}(?:'s)?[ :,]", finder=layouts.in_sentence),
    Rule(
        "secret",
        rf"(?i:token|secret|\b(?:{_KEY_KINDS}|the|this|(?:my|your|our|new)(?: \w+)?)[ _-]?key)(?:'s)?[ :]",
        prefilter=rf"(?i:token|secret|key)(?:'s)?[ :](?:[^\n]*:\s+\S*|[^\n]*){_RANDOM_START}",
        finder=layouts.in_sentence,
    ),
    Rule(
        "password",
        r"""(?i)\bpass(?:word|phrase)(?: (?:for|of|on) [^\n"]*?)? (?:is|was|to)(?: now)?:? """
        r"""(?:"|“)([^"\n]{6,}?)(?:"|”)""",
        is_told_in_quotes,
        r"""(?i) (?:is|was|to|now):? (?:"|“)""",
    ),
    Rule(
        "password",
        r"(?i)\b(?:pin|passcode)(?: code)?(?: for [\w ]+?)? is:? ([0-9]{4,10})\b",
        prefilter=r"(?i)\b(?:pin|passcode) ",
    ),
    Rule(
        "password",
        r"""([^\s"'`]{6,})["'`]? (?:is|as|for) (?:the|my|your|its|our) (?:\w+ ){0,2}pass(?:word|phrase)\b""",
        is_named_password,
        prefilter=r" pass(?:word|phrase)\b",
    ),
    Rule("password", r"(?i:password)[^\n]*\s+New value: (\S+)", is_named_password, prefilter="New value: "),
    Rule(
        "password",
        r"(?i)(?:^|[^1])pass(?:word|wd|phrase)|rootpw|\b(?:log|sign) into | to unlock ",
        finder=layouts.password_nearby,
        is_guess=True,
    ),
    Rule(
        "secret",
        r"(?i)(?:api|secret|access|auth)[_. -]?(?:key|token|secret|salt)\b",
        finder=layouts.key_nearby,
        is_guess=True,
    ),
    Rule("password", r"密码(?:是|为|：|:) ?([!-~]{6,})", is_named_password),
    Rule(
        "secret",
        rf"(?:--[a-z-]*(?:password|passphrase|secret|token|(?:api|access|secret|private)-?key)"
        rf"|--requirepass)[ =]{_VALUE}",
        is_assigned_secret,
    ),
    Rule(
        "secret", rf"(?:[0-9]{{12}}:)?{_NAME}{_ASSIGNMENT}{_VALUE}", is_assigned_secret, prefilter=_NAME + _ASSIGNMENT
    ),
    Rule(
        "secret",
        rf"(?:{_SHORT_NAME}|PASSWORD(?:_[A-Z0-9]+)+){_ASSIGNMENT}(?:{_QUOTED}|([^\s\"'`]*[^\s\"'`,;.]))",
        is_short_named_password,
        prefilter=rf"(?:{_SHORT_NAME}|PASSWORD_[A-Z0-9_]+){_ASSIGNMENT}[^\sT]|{_SHORT_NAME}{_ASSIGNMENT}T[^e]",
    ),
    Rule(
        "secret",
        rf"{_LINE_START}(?:export )?[\w.-]*{_PASSWORD}(?:=|: )"
        r"""((?:[a-z]{4} ){3}[a-z]{4}|[^\s"'`\\]{6,})\r?$""",
        is_password_line,
        prefilter=f"{_PASSWORD}[=:]",
    ),
    # A name and its value as two fields, two arguments or two cells; and the default for a variable.
    Rule(
        "secret",
        rf"{_NAME}(?:{QUOTE}?,?(?: |{_LINE_BREAK})?{QUOTE}?(?i:value){_ASSIGNMENT}"
        rf"|: [>|]-?{_LINE_BREAK}|:-| \| ){_VALUE}",
        is_named_secret,
        prefilter=rf"{_NAME}(?:[\s\\\"',+-]*n?[\s\\\"'+-]*(?i:value)|: [>|]|:-| \| )",
    ),
    Rule(
        "secret",
        rf"{_NAME}(?:{QUOTE}, ?|{QUOTE}?[)\]]? (?:\|\||\?\?|or) ?| ){_QUOTED}",
        is_named_secret,
        prefilter=rf"{_NAME}(?:{QUOTE},|{QUOTE}?[)\]]? (?:\|\||\?\?|or))? ?{QUOTE}",
    ),
    Rule(
        "secret",
        rf"(?:\b(?:ENV|setenv|set(?: -[a-zA-Z]+)?|\w+_header) \S*{_NAME}| -(?:token|password)|\brequirepass"
        rf"|\badd-authtoken|\b(?:vault|wandb) login(?: --\w+)?|\bgh secret set \w+ (?:-b|--body)) {_VALUE}",
        is_named_secret,
        prefilter=rf"(?:ENV|setenv|set|_header|set -[a-zA-Z]+) \S*{_NAME} "
        r"| -(?:token|password) |requirepass|authtoken| login |secret set ",
    ),
    Rule("secret", rf'{_NAME}">([^<\s]+)</', is_named_secret, prefilter=f'{_NAME}">'),
    # A line of two columns, or a directive in a server's or a router's configuration.
    Rule(
        "secret",
        rf"(?m)(?:{_NAME}|secret_id|masterauth|snmp-server community)(?: [05789])?"
        r"[ \t]+([^\s;]{6,});?(?: R[OW])?\r?$",
        is_named_secret,
        prefilter=rf"(?m)(?:{_NAME}|secret_id|masterauth|community)(?: [05789])?[ \t]+\S*[0-9A-Z]\S*(?: R[OW])?\r?$",
    ),
    Rule(
        "secret",
        r"(?im)^[\w \t\"|\x80-\xff,.()-]*(?:pass(?:word|wd)|secret|token|key|_string)\b[\w \t\"|\x80-\xff,.()-]*\r?$",
        prefilter=rf"(?m){_COLUMN}\"?(?: ?\|| ?│|\t|,[\w\"]|  | ?\r?$)",
        finder=layouts.in_column,
    ),
    Rule(
        "secret",
        rf"{_VAGUE_NAME}{_ASSIGNMENT}{QUOTE}?([\w+/=.~-]{{16,}})",
        is_key,
        prefilter=rf"{_VAGUE_NAME}{_ASSIGNMENT}{QUOTE}?[\w+/=.~-]*[0-9A-Z]",
    ),
    Rule("secret", rf"\b(?i:key){_ASSIGNMENT}{QUOTE}?([\w+/=-]{{24,}})", is_key_but_no_hash),
)
