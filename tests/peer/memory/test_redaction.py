import base64
import re
import string
import textwrap

import pytest
import re2

from crdt.errors import PeerError
from crdt.sessions import COMMAND
from peer.memory.redaction.evidence import evidence_of
from peer.memory.redaction.name_rules import NAME_WORDS
from peer.memory.redaction.redactor import Redactor, redactor_for
from peer.memory.redaction.rules import RULES
from tests.peer.memory.credentials import HARMLESS, HEX, LEAKS, made
from tests.peer.memory.printed import HARMLESS_PRINTED, PRINTED

redact = redactor_for(()).redact


WORDY = "Tr0ub4dor3"
TOKENS = {
    "anthropic-key": "sk-ant-api03-" + made(90),
    "openai-key": "sk-proj-" + made(48),
    "github-token": "ghp_" + made(36),
    "gitlab-token": "glpat-" + made(20),
    "aws-key": "AKIA" + made(16, string.ascii_uppercase + "234567"),
    "google-key": "AIza" + made(35),
    "slack-token": "xoxb-1234567890-" + made(24),
    "stripe-key": "sk_live_" + made(24),
    "package-token": "npm_" + made(36),
    "api-key": "hf_" + made(34),
    "jwt": f"eyJ{made(20)}.eyJ{made(40)}.{made(43)}",
}


@pytest.mark.parametrize("label", TOKENS)
@pytest.mark.parametrize("around", ["{}", "use {} now", '{{"k":"a\\n{}"}}', "密钥{}。", "X={};", "(`{}`)"])
def test_a_token_leaves_a_marker_of_its_type(label, around):
    assert redact(around.format(TOKENS[label])) == around.format(f"[REDACTED:{label}]")


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("git clone https://dev:{}@example.com/shop.git", WORDY),
        ("origin https://{}@example.com/shop.git (fetch)", made(40, HEX)),
        ("postgres://app:{}@db:5432/shop", "p@ss-w0rd"),
        ("redis://:{}@cache", "swordfish"),
        ("deploy --password {} --force", WORDY),
        ("use this key for the maps service {} from now on", "b5e" + made(29, HEX)),
        ('I set the password to "{}" today', "purple anvil lake 7"),
        ("db1 become_pass={}", "Badg3rs.Road"),
        ("clusterCookie: {}", "QWEOIUASDK6MNBAZUXE3LKAJOHUFIDSA"),
        ("const mail = new MailClient(region, '{}')", "c1e" + made(29, HEX)),
        ('signer = new Wallet("{}")', "0x" + made(64, HEX)),
        ("deploy --api-key={}", made(32, HEX)),
        ("mysql -u root -p{} shop", WORDY),
        ("curl -u admin:{} https://example.com", "swordfish"),
        ("curl -H 'Authorization: Bearer {}' https://example.com", made(32, HEX)),
        ("curl -H 'X-Api-Key: {}' https://example.com", made(32, HEX)),
        ("Authorization: Basic {}", base64.b64encode(b"admin:swordfish").decode()),
        ("export DB_PASSWORD={}", "swordfish"),
        ("DB_PASS={}", WORDY),
        ("AWS_SECRET_ACCESS_KEY={}", made(20) + "/" + made(19)),
        ("aws_secret_access_key = {}", made(40)),
        ('{{"client_secret": "{}"}}', made(32, HEX)),
        ('{{\\"password\\":\\"{}\\"}}', WORDY),
        ("password: {}", WORDY),
        ('password = "{}"', "correct horse battery"),
        ("the password is {}.", WORDY),
        ("//registry.example.com/:_authToken={}", made(36, HEX)),
        ("Server=db;User Id=sa;Password={};", WORDY),
        ("Server=db;Uid=sa;Pwd={};", WORDY),
        ("CREATE USER app IDENTIFIED BY '{}';", "swordfish"),
        ("https://example.com/file?sig={}&v=2", made(30, HEX)),
    ],
)
def test_a_credential_goes_and_its_surroundings_stay(around, secret):
    before, _, after = around.format("\0").partition("\0")
    text = redact(around.format(secret))
    assert text.startswith(before + "[REDACTED:")
    assert text.endswith("]" + after)
    assert secret not in text
    assert redact(text) == text


@pytest.mark.parametrize("gap", ["\n", "\r\n", "\\n", "\n    12\t", "\n+"])
@pytest.mark.parametrize("whole", [True, False])
def test_a_private_key_goes_however_it_is_printed(gap, whole):
    body = [made(64) for _ in range(6)]
    name = "RSA PRIVATE KEY-----"
    lines = [f"-----BEGIN {name}", *body]
    if whole:
        lines += ["abc=", f"-----END {name}"]
    assert redact(f"key: {gap.join(lines)}\nok") == "key: [REDACTED:private-key]\nok"


def test_a_token_without_a_digit_goes():
    tokens = ["glpat-" + made(20, string.ascii_letters) for _ in range(300)]
    assert sum(redact(token) == token for token in tokens) <= 3


def test_nearly_all_bare_random_keys_go():
    keys = [made(length) for length in (32, 40, 64) for _ in range(300)]
    assert sum(key in redact(f"it is {key} now") for key in keys) < 0.03 * len(keys)


@pytest.mark.parametrize(
    "text",
    [
        f"commit {made(40, HEX)}",
        f"image@sha256:{made(64, HEX)}",
        "session 16030cd6-9ade-4e7d-9add-4b7ebbe4d669",
        "uuid b736DA47-b2ca-4F86-bb32-A1BBE582e464",
        "/var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T/TestRewindAfterCommit2381749/001/main.go",
        "/tmp/pytest-of-dev/pytest-12/test_checkoutWithDiscount0/tmpA8x_Qz1k/out.json",
        f'"integrity": "sha512-{made(86)}=="',
        'if (apiKey == "") return',
        'curl -H "Authorization: Bearer $TOKEN" --token ${API_TOKEN}',
        "password = os.environ['DB_PASSWORD']",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "const token = await getAccessToken(user)",
        "def login(user: str, password: str) -> Token:",
        "max_tokens=4096, input_tokens: 123456789",
        "API_KEY=<your key>",
        "Two-pass: summarize, then merge",
        "PWD=/home/dev/shop",
        "git@example.com:dev/shop.git and https://example.com:8443/a@b",
        "TestHTTPServerHandlesUTF8InOAuth2RedirectURLs",
        "mkdir -p build && ssh -p 2222 host",
    ],
)
def test_what_only_looks_secret_stays(text):
    assert redact(text) == text


def parts_left(secret, original, redacted):
    left = re.sub(r"\[REDACTED:[a-z-]+]", "\0", redacted)
    around = original.replace(secret, "\0")
    parts = [secret[start : start + 5] for start in range(len(secret) - 4)]
    return [part for part in parts if part in left and part not in around]


def test_no_part_of_a_credential_in_a_real_line_is_left():
    for line, secret in LEAKS:
        text = redact(line)
        assert not parts_left(secret, line, text), text
        assert redact(text) == text


def test_a_rule_is_never_hidden_by_its_prefilter():
    unfiltered = Redactor()
    for line in [line for line, _ in LEAKS] + [f"{command}\n{output}" for command, output, _ in PRINTED]:
        data = line.encode()
        for number, rule in enumerate(RULES):
            if not rule.needs and any(unfiltered._spans(number, data)):
                assert re2.search(rule.prefilter, line), rule.pattern
                assert re2.search(NAME_WORDS, line) or not rule.follows_name, rule.pattern


def run(command, output):
    """Return a command and its output as capture stores them."""
    evidence = evidence_of(COMMAND, command)
    return tuple(redactor_for(()).redacted(text, evidence)[0] for text in (command, output))


def test_no_credential_is_left_in_what_tools_print():
    for command, output, secret in PRINTED:
        stored = run(command, output)
        assert not parts_left(secret, command + output, "".join(stored)), stored
        assert run(*stored) == stored


def test_what_tools_print_without_a_credential_stays():
    assert [run(*case) for case in HARMLESS_PRINTED] == HARMLESS_PRINTED


@pytest.mark.parametrize("gap", ["\n", "\r\n", "\\\n", "\n    ", " │\n│ "])
@pytest.mark.parametrize("label", ["anthropic-key", "jwt", "openai-key", "github-token"])
def test_a_token_that_is_wrapped_over_lines_goes_whole(label, gap):
    first, *rest = textwrap.wrap(f"the-answer-of-the-server:{TOKENS[label]}", 48, break_on_hyphens=False)
    text = redact(gap.join([first, *rest]) + "\nexit status 0")
    assert re.fullmatch(r"the-answer-of-the-server:\[REDACTED:[a-z-]+]\nexit status 0", text)


@pytest.mark.parametrize("following", ["DB_HOST=db1", "NEXT_TOKEN=", "done", made(40, HEX), "src/Api2.ts", "v1.2.3"])
def test_the_line_after_a_whole_token_stays(following):
    assert redact(f"{TOKENS['github-token']}\n{following}") == f"[REDACTED:github-token]\n{following}"


def test_real_lines_without_a_credential_stay():
    assert list(map(redact, HARMLESS)) == HARMLESS


def test_the_users_own_patterns():
    redactor = Redactor([r"ACME-\d{6}", r"pin (?P<secret>\d{4})", r"z*"])
    assert redactor.redacted("ACME-123456, pin 4711") == ("[REDACTED:custom], pin [REDACTED:custom]", 2)
    with pytest.raises(PeerError, match="not valid"):
        Redactor(["(?<=a)b"])
