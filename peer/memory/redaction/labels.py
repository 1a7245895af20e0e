"""What the name before a value says about it. Each function is given the line up to the value."""

import re

LABEL_LENGTH = 60
_ASSIGNED = r"""[\s"'\\:=>|│*`(\[-]*$"""
_HARMLESS_KEY = re.compile(
    r"(?i)(?:(?:cache|idempotency|pub(?:lic)?|publishable|partition|primary|foreign|sort|object|row|s3|routing|dedup\w*"
    r"|host|websocket|gpg|(?-i:signing(?=key))|site|kms|lock|issue|project|translation)[ _-]?key"
    r"|(?:page|next|continuation|cursor|sync|cancel\w*|idempotency|request|lock|fencing|public_?key|[be]os"
    r"|pad|unk)[ _-]?token)" + _ASSIGNED
)
_PUBLIC_WORD = (
    r"(?:ids?|u?uid|guid|arn|sha\d*|md5|hash|digest|checksum|integrity|(?:finger|thumb)print|etag|commit|rev(?:ision)?"
    r"|version|release|build|serial|nonce|cursor|trace\w*|accessor|(?:user|host)?name|user|login|email"
    r"|account|host|server"
    r"|region|bucket|database|namespace|cluster|context|file|path|dir|url|uri|address|image|tag|type|model|peer|public"
    r"|cert(?:ificate)?(?:-authority)?(?:-data)?|crt|boundary|cid|sid|tenant|subscription|recipient|signature|txid)"
)
_PUBLIC_NAME = re.compile(rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:{_PUBLIC_WORD})(?:[_-]?\d+)?(?: is)?{_ASSIGNED}")
_PUBLIC_PART_OF_JWK = re.compile(r"""["'](?:[nxy]|kid|x5[ct])["']: ?\[?["']$""")
_SECRET_ID = re.compile(rf"(?i)(?:(?:secret|session)[_-]?id|sonar\.login){_ASSIGNED}")
_SECRET_NAME = re.compile(rf"(?i)(?:key|token|secret|value|pass\w*|auth|string)\d?{_ASSIGNED}")


def is_harmless_key(before: str) -> bool:
    """Say whether the value is named as a key or a token that opens nothing, such as `cache_key` or `nextPageToken`."""
    return bool(_HARMLESS_KEY.search(before[-LABEL_LENGTH:]))


def is_public(before: str) -> bool:
    """Say whether the value is named as an id, a digest or anything else that is no secret."""
    label = before[-LABEL_LENGTH:]
    if _PUBLIC_PART_OF_JWK.search(label):
        return True
    return not _SECRET_ID.search(label) and (bool(_PUBLIC_NAME.search(label)) or is_harmless_key(label))


def is_secret(before: str) -> bool:
    """Say whether the value is named as a secret, or as the value of one."""
    return bool(_SECRET_NAME.search(before[-LABEL_LENGTH:]))
