"""Rules for secrets that are known by their own shape: providers' tokens, private keys and hashes of passwords."""

from peer.memory.redaction import layouts
from peer.memory.redaction.rule import Rule
from peer.memory.redaction.validators import (
    is_credential,
    is_key,
    is_literal,
    is_token,
    is_wrapped_token,
)

_UUID = r"[0-9a-f]{8}-[0-9a-f-]{27}"
_PEM_NAME = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_PEM_GAP = r"""(?:[\s"',+>#]|\\+[nr]|[0-9]+(?:→|\t))"""
_PEM_LINES = rf"(?:{_PEM_GAP}*(?:[A-Za-z0-9+/=]{{16,}}|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*))+"
_PEM_END = rf"(?:{_PEM_GAP}*[A-Za-z0-9+/=]+){{0,2}}{_PEM_GAP}*-----END {_PEM_NAME}"
_PREFIX = (
    r"(?:gh[pousr]_|github_pat_|glpat-|sk-(?:ant|proj)-|[sr]k_live_|xox[abp]-|eyJ|AIza|ya29\.|hvs\."
    r"|npm_|hf_|pypi-|SG\.)"
)


def _token(label: str, *shapes: str) -> Rule:
    # Inside a JSON string or a URL, a token may follow an escape such as \n or %0A with no word boundary.
    pattern = "|".join(shapes)
    prefilter = "|".join(shape.partition("{")[0] for shape in shapes)  # counting would multiply RE2's states
    return Rule(label, rf"(?:\b|_|\\[nrt]|%[0-9A-F]{{2}})({pattern})", is_token, prefilter)


TOKEN_RULES = (
    Rule("private-key", rf"-----BEGIN {_PEM_NAME}{_PEM_LINES}(?:{_PEM_END})?", prefilter="PRIVATE KEY"),
    _token("private-key", r"AGE-SECRET-KEY-1[0-9A-Z]{50,}"),
    _token("anthropic-key", r"sk-ant-[\w-]{20,}"),
    _token("openai-key", r"sk-(?:proj|svcacct|admin|or-v1)-[\w-]{20,}", r"sk-[A-Za-z0-9]{20,}"),
    _token("github-token", r"gh[pousr]_[A-Za-z0-9]{20,}", r"github_pat_\w{22,}"),
    _token("gitlab-token", r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{20,}(?:\.\w+)*"),
    Rule("aws-key", r"(?:\b|\\n)((?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16})\b", is_literal, "A(?:KIA|SIA|BIA|CCA)"),
    _token("google-key", r"AIza[\w-]{30,}", r"ya29\.[\w.-]{20,}", r"GOCSPX-[\w-]{20,}", r"1//0[\w-]{30,}"),
    _token("slack-token", r"xox[abeprs]-[\w-]{10,}", r"xapp-[0-9]-[\w-]{10,}"),
    _token("stripe-key", r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}", r"whsec_[A-Za-z0-9+/]{24,}"),
    _token("package-token", r"npm_[A-Za-z0-9]{30,}", r"pypi-Ag[\w-]{40,}", r"dckr_pat_[\w-]{20,}", r"rubygems_\w{40,}"),
    _token(
        "api-key",
        r"(?:hf_|gsk_|xai-|r8_|pplx-|lin_api_|ntn_|sbp_|sb_secret_|glsa_|pul-|dop_v1_|doo_v1_)[A-Za-z0-9]{30,}\w*",
        r"(?:nvapi-|tskey-|hv[sb]\.|ATATT|sntry[su]_|figd_|PMAK-|dp\.[ps]t\.|tvly-|sq0(?:atp|csp)-)[\w=-]{24,}",
        r"(?:shp(?:at|ss|ca|pa)_|dapi|key-|SK)[0-9a-f]{32}\b",
        r"(?:sk_|dor_v1_|xkeysib-|lsv2_[ps][tk]_|fc-|bkua_|sq[apu]_|sgp_|jina_)[0-9a-f]{32}[\w-]*",
        rf"(?:sk-lf-|pat-(?:na|eu)[0-9]-|HRKU-){_UUID}",
        r"npg_[A-Za-z0-9]{12}\b",
        r"NRAK-[A-Z0-9]{27}",
        r"(?:csk-|oy2)[a-z0-9]{43,}",
        r"SG\.[\w-]{16,}\.[\w-]{30,}",
    ),
    Rule(
        "api-key",
        r"\b[0-9a-f]{32}-us[0-9]+\b|\bK10[0-9a-f]+::\w+:\w+|[\w.~-]{3}[78]Q~[\w.~-]{31,}",
        prefilter=r"-us[0-9]|\bK10|[78]Q~",
    ),
    Rule("api-key", r"\b[MNO][\w-]{23,}\.G[\w-]{5}\.[\w-]{27,}", is_key, prefilter=r"\.G[\w-]{5}\.[\w-]"),
    Rule("api-key", r"(?:infura\.io/v3|alchemy\.com/v2)/([\w-]{20,})", is_credential, r"infura\.io|alchemy\.com"),
    _token(
        "api-key",
        r"(?:SWMTKN-1-|sha256~|dt0c01\.|glc_|pscale_\w+_|AVNS_|FlyV1 |EAAA|sl\.u\.|sk\.eyJ)[\w=.+/-]{16,}",
        r"A3-[A-Z0-9]{6}-[A-Z0-9-]{28,}",
        r"(?:CCIPAT|CFPAT|rpa|nfp|wandb_v1|tr_(?:dev|prod)|signkey-prod)[_-][\w-]{20,}",
    ),
    Rule(
        "api-key",
        r"\w{14}\.atlasv1\.[\w=-]{40,}|(?:\bbot|\b)[0-9]{8,10}:AA[\w-]{30,}|\bpat\w{14}\.[0-9a-f]{64}",
        is_token,
        prefilter=r"\.atlasv1\.|:AA|\.[0-9a-f]{12}",
    ),
    Rule(
        "password-hash",
        r"\$2[abxy]\$[0-9]{2}\$[./A-Za-z0-9]{53}|\$(?:[15689]|apr1|g?y|argon2i?d?|scrypt)\$[\w./+=,$-]*\$[\w./+]{20,}"
        r"|\{S?SHA[0-9]*\}[\w+/]{26,}=*|(?:SCRAM-SHA-256|pbkdf2_sha[0-9]+)\$[\w+/=:$]{40,}",
        prefilter=r"\$(?:[0-9][abxy]?|apr1|g?y|argon2i?d?|scrypt)\$|SHA[0-9]*\}|(?:SHA-256|_sha[0-9]+)\$",
    ),
    _token("jwt", r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*(?:\.[\w-]{8,}\.[\w-]{8,})?"),
    # A token that is wrapped before enough of it has appeared for its own rule to match.
    Rule("api-key", rf"\b{_PREFIX}[\w.-]*(?:\\| │)?\r?\n(?:│)?[ \t]*[\w.-]{{12,}}", is_wrapped_token, _PREFIX),
    Rule("secret", r"\[REDACTED:[a-z-]+\]\\?\r?\n", prefilter=r"\[REDACTED:", finder=layouts.after_marker),
    Rule(
        "webhook",
        r"(?:hooks\.(?:slack|zapier)\.com/[a-z]+|discord(?:app)?\.com/api/webhooks|office\.com/webhook[a-z0-9]*"
        r"|hc-ping\.com|/deploy_?hooks?|/build_hooks)/([\w/@-]{20,})",
        is_credential,
        prefilter=r"\.com/(?:api/)?webhook|hooks\.[sz][la][ap]|hc-ping|/deploy_?hook|/build_hooks",
    ),
)
