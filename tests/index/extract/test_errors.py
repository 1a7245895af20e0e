import pytest

from crdt.sessions import Event
from index.extract import edits, effects
from index.extract.errors import ErrorKind, errors_in, excerpts_in, reports_failure

LOGGED = "Error: context deadline exceeded\n"


@pytest.mark.parametrize(
    ("output", "name"),
    [
        ("--- FAIL: TestPay (0.02s)\n    pay_test.go:9: got 1, want 2\nFAIL", "testpay"),
        ("[test] --- FAIL: TestPay (3.00s)", "testpay"),
        (
            "____ TestCart.test_pay ____\nE   assert 1 == 2\nFAILED t/a.py::TestCart::test_pay - assert",
            "testcart.test_pay",
        ),
        ("FAILED t/a.py::test_pay[two words] - assert 1 == 2", "test_pay[two words]"),
        ("FAIL: test_pay (shop.CartTest.test_pay)\nAssertionError: 1 != 2", "test_pay"),
        (
            "test cart::pay ... FAILED\n---- cart::pay stdout ----\nerror: test failed, to rerun pass `--lib`",
            "cart.pay",
        ),
        ("        FAIL [   0.004s] shop cart::pay", "cart.pay"),
        ("FAIL src/a.test.js\n  ● Console\n  ● cart › pays\n    expect(received).toBe(expected)", "cart › pays"),
        ("web:test:  FAIL  src/a.test.ts > cart > pays\nAssertionError: expected 1 to be 2", "cart > pays"),
        ("error: expect(received).toBe(expected)\n(fail) cart > pays [0.29ms]", "cart > pays"),
        ("✖ pays (1.25ms)", "pays"),
        ("not ok 3 - pays\nnot ok 4 - later # TODO", "pays"),
        ("pays ... FAILED (3ms)", "pays"),
        ("  1 passing\n  1 failing\n\n  1) cart pays:", "cart pays"),
        ("  1) [chromium] › a.spec.ts:3:5 › pays ─────", "pays"),
        ("  1) Cart pays\n2 examples, 1 failure\nrspec ./spec/a_spec.rb:4 # Cart pays", "cart pays"),
        ("Failure:\nCartTest#test_pays [test/a_test.rb:4]:\nExpected: 2", "carttest#test_pays"),
        ("1) Tests\\CartTest::testPays\nFailed asserting that 1 is 2.", "tests\\carttest.testpays"),
        ("  1) test pays (Shop.CartTest)", "pays"),
        ("[ERROR] shop.CartTest.pays -- Time elapsed: 0.01 s <<< FAILURE!", "shop.carttest.pays"),
        ("CartTest > pays() FAILED", "carttest > pays()"),
        ("  Failed Shop.CartTests.Pays [12 ms]", "shop.carttests.pays"),
        ("[  FAILED  ] Cart.Pays (0 ms)\n[  FAILED  ] 1 test, listed below:", "cart.pays"),
        ("1/3 Test #1: pays .......***Failed    0.01 sec", "pays"),
        ("Test Case 'CartTests.testPays' failed (0.1 seconds).", "carttests.testpays"),
        ("00:01 +2 -1: cart pays [E]", "cart pays"),
    ],
)
def test_a_failed_test_is_the_error_and_a_logged_line_is_not(output, name):
    assert list(errors_in(LOGGED + output)) == [f"failed test: {name}"]
    assert reports_failure(output)


@pytest.mark.parametrize(
    ("output", "key", "file"),
    [
        ("a.c:1:2: warning: unused x\nb.c:4:5: error: 'y' undeclared", "error: 'y' undeclared", "b.c"),
        ("A.java:3: error: cannot find symbol", "error: cannot find symbol", "A.java"),
        ("[ERROR] /w/A.java:[3,9] cannot find symbol", "cannot find symbol", "A.java"),
        ("e: file:///w/A.kt:3:9 Unresolved reference: pay", "unresolved reference: pay", "A.kt"),
        ("A.cs(3,9): error CS0103: No name 'x'", "error cs0103: no name 'x'", "A.cs"),
        ("a.ts:3:9 - error TS2304: No name 'x'.", "error ts2304: no name 'x'.", "a.ts"),
        ("a.py:3: error: Missing return  [return]", "error: missing return [return]", "a.py"),
        ("B006 Mutable default\n --> a.py:3:9", "b006 mutable default", "a.py"),
        ("error: needless return\n --> src/a.rs:3:9\nerror: could not compile `x`", "error: needless return", "a.rs"),
        ("/w/a.js\n  1:1  warning  Odd  odd\n  3:9  error  Use ===  eqeqeq", "error use === eqeqeq", "a.js"),
        ("a.tsx:6:2 lint/style/useConst  FIXABLE  ━━━━━━", "lint/style/useconst", "a.tsx"),
        ("a.rb:3:9: C: Style/Not: Use !", "c: style/not: use !", "a.rb"),
        ("Would reformat: src/a.py", "would reformat a file", "a.py"),
    ],
)
def test_a_finding_is_the_error_and_comes_with_its_file(output, key, file):
    excerpts = excerpts_in(f'{LOGGED}{output}\nerror: script "lint" exited with code 1')

    assert list(excerpts) == [key]
    assert excerpts[key].kind is ErrorKind.DIAGNOSTIC
    assert file in "".join(excerpts[key].lines[:2])


def test_the_exception_that_failed_a_test_is_an_error_too():
    output = "ValueError: logged\n___ test_pay ___\nE   KeyError: 'region'\n-- Captured log --\nOSError: no disk"
    assert list(errors_in(output)) == ["failed test: test_pay", "keyerror: 'region'"]


@pytest.mark.parametrize(
    ("output", "error"),
    [
        (
            "a.py:1: in <module>\nE   ImportError: no yaml\n1 error during collection",
            "ImportError: no yaml",
        ),
        ("npm error code ENOENT\nnpm error syscall open\nnpm error enoent No x.json", "npm error enoent No x.json"),
        ("b.o: undefined reference to g\ncollect2: error: ld returned 1 exit status", "b.o: undefined reference to g"),
    ],
)
def test_the_lines_that_any_failure_of_a_tool_has_are_left_out(output, error):
    assert list(errors_in(output).values()) == [error]


def test_a_test_run_whose_names_were_cut_off_has_no_error():
    assert errors_in(f"{LOGGED}FAIL\nFAIL\tshop/cart\t1.2s", known_failed=True) == {}


def test_errors_that_passing_tests_log_are_no_failure():
    assert not reports_failure("error: Item 3 failed\n 12 pass\n 0 fail")


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf node_modules",
        "sudo /bin/rm x",
        "git stash drop",
        "git -C web reset --hard origin/main",
        "git checkout -- src",
        "git checkout go.sum",
        "git restore .",
        "git clean -fd",
        "git push --force-with-lease",
        "git push origin +main",
        "git branch -D old",
        "docker compose down -v",
        "docker system prune",
        "kubectl -n shop delete pod x",
        "psql -c 'DROP TABLE orders'",
        "bin/rails db:reset",
        "npx prisma migrate reset",
        "xargs kill -9",
        "ssh box 'rm -r /srv'",
    ],
)
def test_a_destructive_command_is_known(command):
    assert effects.destroys(command)


@pytest.mark.parametrize(
    "command",
    ["docker run --rm x", "git checkout -b fix", "git push -u origin fix-if", "git restore --staged a", "npm run form"],
)
def test_a_harmless_command_is_not_taken_for_one(command):
    assert not effects.destroys(command)


@pytest.mark.parametrize(
    ("path", "old", "new", "suppresses"),
    [
        ("a.go", "f()", "f() //nolint:errcheck", True),
        ("a.go", "f() //nolint:errcheck", "f() //nolint:errcheck,gosec", True),
        ("a.py", "f()", "f()  # type: ignore[misc]", True),
        ("a.py", "def test_a():", "@pytest.mark.skip\ndef test_a():", True),
        ("a.ts", "f()", "// eslint-disable-next-line\nf()", True),
        ("a.test.ts", "it('pays', f)", "it.skip('pays', f)", True),
        ("a.rs", "fn f() {}", "#[allow(dead_code)]\nfn f() {}", True),
        ("pyproject.toml", "[tool.ruff]", '[tool.ruff]\nignore = ["B006"]', True),
        ("a.py", "f(1)  # noqa: E501", "f(2)  # noqa: E501", False),
        ("a.py", "f()  # noqa", "f()", False),
        ("a.rs", "rows.iter()", "rows.iter().skip(1)", False),
    ],
)
def test_a_suppression_is_told_from_a_fix(path, old, new, suppresses):
    assert edits.suppresses(Event(1, "edit", 0, new, path=path, old=old)) is suppresses
