"""What a command or a file's name says about the text that comes from it.

`openssl rand -hex 20` and `git rev-parse HEAD` print lines that look alike. Only the command tells them apart.
"""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any

from crdt.sessions import COMMAND, EDIT, TOOL, Event


class Evidence(IntEnum):
    """How likely a text is to hold secrets that nothing in it names. Cursors store these numbers."""

    NONE = 0
    MENTION = 1  # the command speaks of a secret
    SECRETS = 2  # the command or the file is one that gives secrets
    PASSWORD = 3  # it gives a password, which may be made of plain words


_ARGUMENTS = r"(?: [^\n|;&]*)?"  # any that stand in between, within one command
_END = r"""(?:$|[\s"'`|;&)}\]])"""
_PASSWORD = r"(?:pass(?:word|wd|phrase)|[_.-]pass|[_.-]pwd?|requirepass|psk)"
_SECRET = rf"(?:{_PASSWORD}|secret|token|credential|[_.-]key|(?:api|access|secret|master)key|key_base|_pat|_auth|_dsn)"

_PASSWORD_FILE = rf"(?:[\w.-]*{_PASSWORD}(?:\.txt)?|vault-pass\w*)"
_SECRETS_FILE = "|".join(
    [
        r"[._]netrc|\.authinfo|\.?pgpass(?:\.conf)?|\.?my(?:login)?\.cnf|debian\.cnf|\.?ht(?:passwd|digest)|g?shadow",
        r"\.(?:npm|yarn|pypi|terraform|msmtp|fetchmail|mbsync)rc(?:\.yml)?|\.s3cfg|\.boto|\.databrickscfg|\.dockercfg",
        r"[\w.-]*\.env(?:\.(?:local|dev\w*|prod\w*|stag\w*|test|secrets?|bak|backup|old))*|\.envrc|\.dev\.vars",
        r"id_(?:rsa|dsa|ecdsa|ed25519)(?:_\w+)?|ssh_host_\w+_key|[\w.-]+\.(?:key|p8|ppk|tfvars)"
        r"|priv(?:ate_?)?key(?:\.pem)?",
        r"kubeconfig[\w.-]*|[\w.-]+\.kubeconfig|\.kube/config|k3s\.yaml|\.docker/config\.json|gh/hosts\.yml|auth\.json",
        r"rclone\.conf|wpa_supplicant\.conf|[\w-]+\.nmconnection|wg\d\.conf|userlist\.txt|sasl_passwd|\.erlang\.cookie",
        r"kaggle\.json|\.bundle/config|[\w.-]+\.keyring|auth\.txt|wp-config\.php",
        r"\.google_authenticator|\.passwd-s3fs|(?:run|var/run)/secrets/[\w./-]+|\.?secrets/[\w-]+",
        r"[\w.-]*(?:secrets?|credentials?|creds|passwords|token|(?:api|access)[_-]?keys?|(?:recovery|backup)[_-]codes)"
        r"(?:\.(?:prod\w*|local|dev))?(?:\.(?:txt|json|ya?ml|toml|ini|csv|properties|conf))?",
    ]
)
_PRINTS_FILE = (
    r"\b(?:cat|bat|head|tail|less|more|tee|type|get-content|[ef]?grep|rg|sed|awk|cut|[jy]q|base64|strings|diff)"
)
_PRINTS_NAMED = (
    r"\b(?:printenv|[jy]q|get|config:get|output|read|lookup|config|query|field|jsonpath|print|console\.log|getenv)"
)
_PRINTS_PASSWORD = [
    r"\bsecurity find-\w+-password|\bsecret-tool lookup|\bkeyring get|\b(?:pwgen|diceware|xkcdpass|apg)\b",
    r"(?:^|[;&|(] ?)(?:go)?pass (?:show |generate |\w+/)|\bl?pass show|\brbw get|\binitial-password|\bget-\w+-password",
]
_PRINTS_SECRETS = [
    # Stores of secrets, whether they are read or written.
    r"\b(?:vault|bao) (?:kv (?:get|put|patch)|read|write|unwrap|login|token create|print token"
    r"|operator (?:init|unseal))",
    rf"\b(?:kubectl|oc|k){_ARGUMENTS} (?:get secrets?\b[^\n|;&]* (?:-o|--output|--template)|create secret|view-secret)",
    rf"\b(?:kubectl|oc){_ARGUMENTS} config view|\boc whoami (?:-t|--show-token)|\bkubeadm (?:token|init phase upload)",
    r"\bsecretsmanager (?:get|batch-get|put|create|update)|\bssm (?:get-param[^|;&]*--with-decryption|put-parameter)",
    r"\bkms (?:decrypt|generate-data-key)|\bget-api-keys? [^|;&]*--include-value|\bcreate-(?:access|api)-key",
    r"\bsecrets versions (?:access|add)|\bkeyvault secret (?:show|set)|\bget-key-string|\bhmac create"
    r"|\bcreate-for-rbac",
    rf"\baz{_ARGUMENTS} (?:keys (?:list|renew)|list-keys|credential (?:show|reset)|admin-key show)",
    r"\bop (?:read|inject|item get|signin)|\bbws? (?:get|unlock|list items|secret|generate)|\bkeepassxc-cli show",
    r"\b(?:doppler|infisical) (?:secrets|export)|\bchamber (?:read|export|env|write)|\b(?:heroku|dokku) config",
    r"\b(?:railway variables|netlify env:|vercel env add)|\bsecrets? (?:get|show|set|put|create)\b|\buser-secrets",
    rf"\b(?:sops|gpg2?|age){_ARGUMENTS} (?:-d|--decrypt|decrypt)\b|\bansible-vault (?:view|decrypt|encrypt_string)",
    r"\bcredentials:show|--show-(?:secrets?|token|password|keys?)|\bcredential(?:-\w+)? (?:fill|get)|\bceph auth",
    r"\bwg show(?:conf| \w+ (?:dump|private-key))|\b(?:state show|console)\b[^\n|;&]*random_(?:password|string)",
    r"\b(?:rclone|secrets?) reveal|\bselect [^;]*(?:(?:api_?key|secret|token)[, ][^;]*from|key from \w*token)",
    # Commands that hand out a token.
    r"\b(?:auth|create|generate|print|get|new|join)[ :_-](?:\w+-)*token\b|\b(?:tokens?|(?:api-?"
    r"|preauth)keys?)[ :](?:create|add)",
    # Generators.
    r"\bopenssl (?:rand|passwd)|/dev/u?random\b|\bwg gen(?:key|psk)|\b(?:mkpasswd|htpasswd|age-keygen|consul keygen)\b",
    r"\btoken_(?:hex|urlsafe)|\brandombytes\(|\bsecurerandom\.(?:hex|base64|urlsafe)|\bos\.urandom|\brandom_bytes\(",
    r"\b(?:rails|rake) secret|\bkey:generate|\bgen(?:erate)?[._ -](?:secret|key)\b|_random_secret_key",
]
_MENTION = r"pass(?:word|wd|phrase)|secret|token|credential|api[_-]?key"

_ASSIGNED_OUTPUT = re.compile(r"=\"?\$\([^()]*\)")
_WRITTEN_TEXT = re.compile(
    r"""(\bcat [^\n<]{0,200}<<-? ?["']?(\w{1,80})[^\n]{0,200})\n.*?(?:\n\2\b|\Z)""", re.S
)  # and not run
_FILTER = re.compile(r"""\| ?(?:[ef]?grep|rg)(?: -\w+)* (?:"[^"\n]*"|'[^'\n]*'|[^\s|;&]+)""")  # its word is no file
_PRINTS_VARIABLES = re.compile(r"\b(?:echo|printf|printenv|env)\b")
_PRINTS_NO_SECRET = re.compile(
    r"\bgit (?:rev-|log|merge-base|hash-object)|\bdocker (?:run -d|ps|create)|\b(?:sha\d*|md5)sum\b|\bdgst\b|\bpubkey\b"
    r"| --help\b|^man "
)
_PATH_ARGUMENT = re.compile(r"(?:[pP]ath|[fF]ile|glob): (.+)")
_READS_SECRET = re.compile(r"(?i)(?:get|read|reveal|access)[_-]?(?:secret|credential|password)")
_HARMLESS_NAMES = re.compile(
    r"(?i)/etc/passwd\b|secrets?\b(?=[^\n|;&]{0,200} -o ?(?:name|wide|jsonpath=\W*metadata))|(?:pub(?:lic)?"
    r"|cache|idempotency|kms|host|page"
    r"|next)[_.-]?(?:key|token)"
)


def evidence_of(kind: str, source: str) -> Evidence:
    """Return the evidence in a call. `source` is a script, an edited file's path, or a tool's name and arguments."""
    if kind == COMMAND:
        return _evidence_of_script(source)
    if kind == EDIT:
        return evidence_of_file(source)
    if kind == TOOL:  # its other arguments may be prose that merely speaks of a command
        name = source.partition(" ")[0]
        return max([_evidence_of_tool(name), *map(evidence_of_file, _PATH_ARGUMENT.findall(source, 0, 400))])
    return Evidence.NONE


def evidence_of_events(events: Sequence[Event]) -> list[Evidence]:
    """Return the evidence about each event's text, as capture has it. A result has that of its call."""
    of_calls = {event.id: evidence_of(event.kind, event.path or event.text) for event in events}
    evidence = []
    for event in events:
        call = event.id if event.kind in (COMMAND, EDIT) else event.answers
        evidence.append(Evidence.NONE if call is None else of_calls.get(call, Evidence.NONE))
    return evidence


@lru_cache(maxsize=1024)
def evidence_of_file(path: str) -> Evidence:
    """Return the evidence in a file's name or path."""
    evidence = _evidence_of_script("cat " + path.replace("\\", "/").replace(" ", "_"))
    return evidence if evidence > Evidence.MENTION else Evidence.NONE


@lru_cache(maxsize=256)
def _evidence_of_tool(name: str) -> Evidence:
    return Evidence.SECRETS if _READS_SECRET.search(name) else Evidence.NONE


@lru_cache(maxsize=1)  # capture asks for the command's own text, and then for its result
def _evidence_of_script(script: str) -> Evidence:
    if not _strongest(script):
        return Evidence.NONE
    script = _HARMLESS_NAMES.sub("", _WRITTEN_TEXT.sub(r"\1", script))
    if not _PRINTS_VARIABLES.search(script):
        script = _ASSIGNED_OUTPUT.sub("=", script)
    evidence = max(_strongest(_FILTER.sub("|", script)), min(_strongest(script), Evidence.MENTION))
    return min(evidence, Evidence.MENTION) if _PRINTS_NO_SECRET.search(script) else evidence


def _strongest(text: str) -> Evidence:
    matches = _patterns().Match(text.encode(errors="replace").lower())
    return Evidence(max(matches) + 1) if matches else Evidence.NONE


@cache
def _patterns() -> Any:
    """Return a set with one pattern for each level of evidence above none, in order."""
    import re2  # slow to load

    def printing(name: str, file: str) -> list[str]:
        return [
            rf"{_PRINTS_NAMED}\b[^\n|;&]*{name}{_END}",
            rf"\b(?:echo|printf) [^\n|;&]*\$(?:\{{|env:)?\w*{name}{_END}",
            rf"""(?:{_PRINTS_FILE}{_ARGUMENTS} |> ?)["']?(?:[^\s|;&]*[/:])?(?:{file})["']?(?:$|[\n)]| ?[|;&<]"""
            rf"""| 2?>| [~./-])""",
        ]

    secrets = [*_PRINTS_SECRETS, *printing(_SECRET, _SECRETS_FILE)]
    password = [*_PRINTS_PASSWORD, *printing(_PASSWORD, _PASSWORD_FILE)]
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # the patterns are ASCII, and this makes a smaller automaton
    patterns = re2.Set.SearchSet(options)
    for pattern in _MENTION, "|".join(secrets), "|".join(password):
        patterns.Add(pattern.encode())
    patterns.Compile()
    return patterns
