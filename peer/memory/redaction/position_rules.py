"""Rules for secrets that are known by their position: in a URL, a header, a command, a call or a file's format."""

from peer.memory.redaction.rule import QUOTE, Rule
from peer.memory.redaction.validators import (
    has_secret_cookie,
    is_credential,
    is_element_secret,
    is_header_credential,
    is_key,
    is_literal,
    is_named_password,
    is_password_flag,
    is_strong_password,
)

_ARGUMENT = r"""["']?([^\s"'-][^\s"']*)"""
_MORE_ARGUMENTS = r"(?: (?:[^\n|;&]|\\\n)*?)?"  # within the same command
_MAKES_CLIENT = r"(?:[cC]lient|Api|API|[sS]dk|SDK|[sS]et_?[aA]pi_?[kK]ey|(?i:twilio|algoliasearch|airtable))\("
_COOKIE = r"""[\w.-]+=[^\s"'\\;]"""


def _password(prefilter: str, pattern: str) -> Rule:
    return Rule("password", pattern, is_literal, prefilter)


POSITION_RULES = (
    Rule("url-password", r""":\\?/\\?/[^\s/:"'<>\[]*:([^\s/"'<>]+)@[\w\[$-]""", is_literal),
    # With a slash in it, unless that follows a port.
    Rule("url-password", r"""://[\w.-]*:([0-9]*[A-Za-z+][\w+=]*/[\w+/=]*)@\w""", is_literal),
    Rule("url-password", r"""\w:([^\s:"']*[^\s:"'\]])@(?:tcp|unix)\(""", is_literal, prefilter=r"@(?:tcp|unix)\("),
    Rule("url-password", r"jdbc:oracle:\w+:\w+/([^\s@]+)@", is_literal),
    Rule("url-password", r"""://([\w.%-]{20,})(?::[\w-]*)?@[\w\[]""", is_credential, r"://[\w.%:-]+@"),
    Rule(
        "url-signature",
        r"(?i)[?&](?:sig|signature|x-(?:amz|goog)-signature|key|code|auth)=([\w%+/.~=-]{20,})",
        is_credential,
        r"(?i)[?&](?:sig|signature|key|code|auth)=|-signature=",
    ),
    Rule(
        "authorization",
        rf"(?i:authorization{QUOTE}?\]?\s?[:=,]\s?{QUOTE}?(?:[a-z-]+ )?|\bbearer )([\w.~+/=|-]{{8,}})",
        is_header_credential,
        prefilter=r"(?i)authorization|bearer ",
    ),
    Rule("authorization", rf"\bauth{QUOTE}: ?{QUOTE}([A-Za-z0-9+/]{{12,}}=*){QUOTE}", is_credential, r"""auth["'\\]"""),
    Rule(
        "cookie",
        rf"(?:(?i:\bcookie){QUOTE}?: |\bcurl{_MORE_ARGUMENTS} (?:-b|--cookie) ){QUOTE}?"
        rf"((?:{_COOKIE}*; )*{_COOKIE}{{8,}}(?:; {_COOKIE}+)*)",
        has_secret_cookie,
        prefilter=r"(?i:cookie)|curl ",
    ),
    _password(
        "curl | -a ",
        rf"""\b(?:curl{_MORE_ARGUMENTS} (?:-u ?|--user[ =])|https?{_MORE_ARGUMENTS} -a )["']?[^\s:"']+:([^\s"']+)""",
    ),
    Rule("api-key", rf"""\bcurl{_MORE_ARGUMENTS} (?:-u|--user) ["']?([\w-]+):(?:["' ]|$)""", is_key, "curl "),
    Rule(
        "password", r"(?:\bauth \w+:|\bconn(?:ect)? \w+/)([^\s@]+)", is_strong_password, r"auth \w+:|conn(?:ect)? \w+/"
    ),
    _password("mysql|mariadb", r"""\b(?:mysql\w*|mariadb)(?: [^\n|;&]*?)? -p["']?([^\s"']{3,})"""),
    _password(
        "sshpass| login|mongo|redis-cli|sqlcmd|ldap",
        rf"\b(?:(?:sshpass|(?:(?:docker|podman|registry|az|oc) login|mongo(?:sh|dump|restore)){_MORE_ARGUMENTS}) -p"
        rf"|redis-cli{_MORE_ARGUMENTS} -a|sqlcmd{_MORE_ARGUMENTS} -P|ldap[a-z]+{_MORE_ARGUMENTS} -w) ?{_ARGUMENT}",
    ),
    _password(
        "-(?:store|key)pass | pass:|htpasswd",
        rf"(?: -(?:store|key)pass | -pass(?:in|out)? pass:|\bhtpasswd -[a-zA-Z]*b[a-zA-Z]* \S+ \S+ ){_ARGUMENT}",
    ),
    _password("sudo -S|-stdin", rf"\becho (?:-n )?{_ARGUMENT}{QUOTE}? ?\| ?(?:sudo -S|[^\n|]*--password-stdin)"),
    _password(
        "smbclient|lftp|zip |nmcli|SecureString",
        rf"\b(?:smbclient{_MORE_ARGUMENTS} -U \S+%|lftp{_MORE_ARGUMENTS} -u \w+,|(?:un)?zip{_MORE_ARGUMENTS} -P "
        rf"|nmcli{_MORE_ARGUMENTS} password |ConvertTo-SecureString (?:-String )?){_ARGUMENT}",
    ),
    _password(
        r"rabbitmqctl|mosquitto|ipmitool|keychain|-password|7z|snmp|ssh-keygen|openssl enc|wpa_pass|net use"
        r"|sqlplus|mc alias",
        rf"\b(?:rabbitmqctl (?:add_user|change_password) \S+ |(?:mosquitto_\w+|ipmitool){_MORE_ARGUMENTS} -P "
        rf"|security \w+-keychain -p |security add-\w+-password{_MORE_ARGUMENTS} -w |reset-admin-password "
        rf"|7z[az]?{_MORE_ARGUMENTS} -p|snmp(?:walk|get){_MORE_ARGUMENTS} -[cAX] |ssh-keygen{_MORE_ARGUMENTS} -[NP] "
        rf"|openssl enc{_MORE_ARGUMENTS} -[kK] |wpa_passphrase \S+ |sqlplus (?:-\w+ )*\w+/|mc alias set \S+ \S+ \S+ )"
        rf"{_ARGUMENT}",
    ),
    Rule(
        "password",
        rf"(?:\bnet use[r ][^\n]*? \S+|\bnet user \S+|\bAUTH(?: \w+)?|> PASS|\bACL SETUSER [^\n>]*| --?(?:pass|pwd?"
        rf"|auth|creds))"
        rf"(?: >?|=|>){_ARGUMENT}",
        is_named_password,
        prefilter=r"net use|\bAUTH[ =>]|> PASS|SETUSER| --?(?:pass|pwd?|auth|creds)[ =>]",
    ),
    Rule(
        "password",
        rf" (?:-[pP] ?|/p:|(?:-u|--user) \w+:){_ARGUMENT}",
        is_password_flag,
        prefilter=r" -[pP] ?[^\s/]*(?:[A-Z][^\s/]*[0-9]|[0-9][^\s/]*[A-Z!#])| (?:-u|--user) \w+[: ]| /p:",
        is_guess=True,
    ),
    Rule(
        "password",
        r"""(?i:login|auth\w*|credentials?|connect)\((?:[^()\n]*, ?)?["'][^"'\n]*["'], ?["']([^"'\n]+)["']""",
        is_strong_password,
        prefilter=r"""(?i:login|auth\w*|credentials?|connect)\(""",
    ),
    # The key with which a vendor's client is made.
    Rule(
        "api-key",
        rf"""{_MAKES_CLIENT}(?:[^()\n]*, ?)?["']([\w-]{{24,39}}|[\w-]{{41,}})["']\)""",
        is_key,
        prefilter=_MAKES_CLIENT,
        is_guess=True,
    ),
    Rule(
        "private-key",
        r"""(?:\baccounts["']?: ?\[|(?:Wallet|from_key|[kK]eyToAccount)\()\s*["'](0x[0-9a-fA-F]{64})["']""",
        prefilter="""["']0x""",
    ),
    _password("getConnection", r'getConnection\([^,\n]+, ?"[^"\n]*", ?"([^"\n]+)"'),
    _password("chpasswd", rf"\becho {QUOTE}?\w+:{_ARGUMENT}{QUOTE}? ?\| ?(?:sudo )?chpasswd"),
    _password(
        "(?i)(?:by|password) '",
        r"(?i)(?:\b(?:user|to) \S+ identified (?:with \w+ )?by|(?-i:IDENTIFIED (?:WITH \w+ )?BY)"
        r"|(?:with|encrypted|login|(?:user|role) \w+) password) '([^'\n]+)'",
    ),
    Rule("password", r"""(?i)\bidentified by "?([^\s"';]+)""", is_named_password),
    _password(
        r"\bmachine \S+\s+(?:login|password) ",
        r"\bmachine \S+\s+(?:login \S+\s+password (\S+)|password (\S+)\s+login )",
    ),
    _password(":(?:543[0-9]|6432):", r"(?m)^[\w.*-]+:(?:543[0-9]|6432):[\w*-]+:[\w.-]+:(\S+)$"),  # .pgpass
    Rule(
        "password",
        r"(?i)(?:<(?:\w+:)?\w*(?:password|passphrase|secret|token|apikey|keymaterial)(?: [^<>]*)?>|<pass(?: [^<>]*)?>"
        r"|(?:password|secret|token|key)</key>\s*<string>)([^<\s]{4,})</",
        is_element_secret,
        prefilter=r"(?i)<[\w:]*(?:pass(?:word|phrase)?|secret|token|key|keymaterial)[ >]|</key>",
    ),
    _password(r"auth ?= ?\(|BasicAuth", r"""(?:\bauth ?= ?|BasicAuth)\(["'][^"'\n]*["'], ?["']([^"'\n]+)["']\)"""),
    _password("(?i)mnemonic|seed_?phrase", r"""(?i:mnemonic|seed_?phrase)["']? ?[:=] ?["']?((?:[a-z]+ ){11,}[a-z]+)"""),
    # Terraform's outputs, which say themselves that they are secret.
    Rule(
        "secret",
        r'"sensitive": ?true,\s*"type": ?"string",\s*"value": ?"((?:[^"\n\\]|\\.)+)"'
        r'|"value": ?"((?:[^"\n\\]|\\.)+)",\s*"type": ?"string",\s*"sensitive": ?true',
        is_literal,
        prefilter='"sensitive":',
    ),
)
