import pytest

from peer.features.digests.digest import digest_of
from peer.features.digests.output import Output
from peer.features.digests.settings import DigestSettings

CHATTER = "".join(f"[check:{number}] starting the plugin number {number}\n" for number in range(60))
# How each tool prints the issue "flaw N." in the file "fN", with the source line "excerpt".
LAYOUTS = {
    "golangci-lint": "[lint] pkg/f{n}.go:4:2: flaw {n}. (errcheck)\n[lint] func excerpt() {{\n[lint] ^\n",
    "gcc": "f{n}.c:4:2: error: flaw {n}.\n    4 | excerpt;\n      | ^~~\nf{n}.h:1:1: note: excerpt is here\n",
    "javac": "src/f{n}.java:4: error: flaw {n}.\n    excerpt();\n    ^\n",
    "mvn": "[ERROR] /src/f{n}.java:[4,2] flaw {n}.\n",
    "kotlinc": "e: file:///src/f{n}.kt:4:2 flaw {n}.\n",
    "dotnet build": "C:\\src\\f{n}.cs(4,2): error CS0103: flaw {n}.\n",
    "tsc": "src/f{n}.ts(4,2): error TS2322: No match.\n  Because of flaw {n}.\n",
    "tsc --pretty": "src/f{n}.ts:4:2 - error TS2322: flaw {n}.\n\n4 excerpt\n  ~~~~~~~\n\n",
    "turbo lint": "web:lint: src/f{n}.ts:4:2: flaw {n}.\n",
    "mypy": "f{n}.py:4: error: flaw {n}.  [misc]\n",
    "pyright": "  /src/f{n}.py:4:2 - error: flaw {n}.\n",
    "vulture": "f{n}.py:4: flaw {n}.\n",
    "rubocop": "app/f{n}.rb:4:2: C: flaw {n}.\nexcerpt\n^^^^^^^\n",
    "eslint": "/src/f{n}.js\n  3:1  warning  other  semi\n  4:2  error    flaw {n}.  no-undef\n\n",
    "cargo clippy": "error[E0425]: flaw {n}.\n --> src/f{n}.rs:4:2\n  |\n4 | excerpt\n  | ^^^^^^^\n\n",
    "ruff check": "F401 flaw {n}.\n --> f{n}.py:4:2\n  |\n4 | excerpt\n  |\nhelp: Remove the excerpt\n\n",
    "shellcheck": "In f{n}.sh line 4:\nexcerpt $a\n        ^-- SC2086 (info): flaw {n}.\n\n",
    "biome": "src/f{n}.ts:4:2 lint/a11y/useKey ━━━━━━\n\n  × flaw {n}.\n\n  > 4 │ excerpt\n      │ ^^^\n\n",
}


def digest(command, text, status=1, stderr_at=None):
    return digest_of(Output("run", command, text, stderr_at, status), DigestSettings()).text


def issues(command, count):
    return "".join(LAYOUTS[command].format(n=number) for number in range(count))


@pytest.mark.parametrize("command", LAYOUTS)
def test_every_issue_is_shown_with_its_place_and_nothing_else(command):
    shown = digest(command, f"{CHATTER}{issues(command, 13)}Found 13 problems\n")
    assert [number for number in range(13) if f"flaw {number}." not in shown or f"f{number}." not in shown] == []
    assert "Found 13 problems" in shown
    assert "starting" not in shown
    assert "excerpt" not in shown


def test_chatter_on_standard_error_is_left_out_and_a_failure_there_is_not():
    shown = digest("make", f"{issues('mypy', 13)}fatal: the cache is locked\n{CHATTER}", stderr_at=13)
    assert "the cache is locked" in shown
    assert "number 59" not in shown


def test_when_not_all_fit_errors_come_first_and_all_are_counted_once():
    warnings = "".join(f"w{number}.c:1:1: warning: unused\n" for number in range(500))
    shown = digest("make", 2 * (warnings + issues("gcc", 13)))
    assert shown.count("error: flaw") == 13
    assert f"Issues, {13 + shown.count('warning: unused')} of 513:" in shown
    assert len(shown) < 5500


def test_warnings_do_not_hide_how_a_command_ended():
    text = f"{CHATTER}Published as 1.2\na.c:1:1: warning: unused\n"
    assert "Published as 1.2" in digest("make publish", text, status=0, stderr_at=61)


def test_the_issues_from_a_commit_hook_are_no_search_hits():
    assert "of 900:" in digest("git commit -m x", issues("vulture", 900))


def test_what_tests_log_is_no_issue():
    assert "Issues" not in digest("pytest", f"{CHATTER}a.py:4: AssertionError\n=== 1 failed in 0.1s ===\n")
