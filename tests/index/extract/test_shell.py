import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from index.extract import shell, shell_syntax


def texts(script):
    return [invocation.text for invocation in shell.parse(script).invocations]


@pytest.mark.parametrize(
    ("script", "invocations", "masked"),
    [
        ("make test", ["make test"], False),
        ("cd web && npm ci && npm test 2>&1", ["npm ci", "npm test"], False),
        ("cargo test 2>&1 | tail -20", ["cargo test"], True),
        ("make; echo done", ["make"], True),
        ("make && echo done", ["make"], False),
        ("git status && ls -la | grep x", [], False),
        ("git -C /tmp/x log --oneline", [], False),
        ("CI=1 timeout 60 pytest -k 'a && b'", ["CI=1 timeout 60 pytest -k 'a && b'"], False),
        ('git commit -m "fix; and | more"', ['git commit -m "fix; and | more"'], False),
        ("cat > x.sh <<'EOF'\nrm -rf build\nEOF\nsh x.sh", ["sh x.sh"], False),
        ("sed -i s/a/b/ x.py", ["sed -i s/a/b/ x.py"], False),
        ("sed -n '/ -i/p' x.py", [], False),
        ("terraform --help", [], False),
        ("make \\\n  -j4 >/dev/null &&\n  make install > log", ["make -j4", "make install > log"], False),
        ("make &", ["make"], True),
        ("! make", ["make"], True),
        ("make  # it's slow; rm -rf build", ["make"], False),
        ("(cd web && npm test) 2>&1", ["npm test"], False),
        ("{ make; } && make install", ["make", "make install"], False),
        ("time { make; }", ["make"], False),
        ("for f in a b; do\n  name=$(basename $f)\n  gofmt -w $f\ndone", ["gofmt -w $f"], True),
        ("for ((i = 0; i < 3; i++)); do make; done", ["make"], True),
        ("while read f; do ((n++)); [[ -f $f ]] || continue; done < list", [], False),
        ("if [ -f x ]; then make; fi", ["make"], False),
        ("case $1 in build|all) make;; *) ;; esac", ["make"], False),
        ("out=$(pytest -q)", ["pytest -q"], False),
        ('out=`pytest -q`; echo "$out"', ["pytest -q"], True),
        ("grep x $(go env GOROOT)/a.go", [], False),
        ("kill $(pgrep node; true)", ["kill $(pgrep node; true)"], False),
        ("build() { make $1; }; build a && build b", ["make $1"], False),
        ("bash -euo pipefail -c 'cd web && npm test | tail'", ["npm test"], True),
        ("find . | xargs -I{} sh -c 'cat {}'", [], False),
        ("sudo -u app sh -c 'cd /srv && make'", ["sudo -u app sh -c 'cd /srv && make'"], False),
        ("python3 - <<'EOF' 2>&1\nimport os\nEOF", ["python3 - <<'EOF' …"], False),
        ("cat <<EOF | psql && make\nselect 1;\nEOF", ["psql", "make"], False),
        ("cat > a <<-EOF\n\trm x\n\tEOF\nmake", ["make"], False),
        ('git commit -m "$(cat <<\'EOF\'\nSay "hi" :)\nEOF\n)"', ["git commit -m \"$(cat <<'EOF' …\n)\""], False),
        ("echo 'é' && make 数据", ["make 数据"], False),
    ],
)
def test_a_script_is_taken_apart_into_what_does_work(script, invocations, masked):
    assert texts(script) == invocations
    assert shell.parse(script).masked is masked


@pytest.mark.parametrize(
    ("script", "invocations"),
    [
        ("ls | sort | head\nmake 2>&1", ["make"]),
        ("ls\n\\rm x", ["\\rm x"]),
        ("cat > a.py <<EOF\nEOFError\nrm x\nEOF\nmake", ["make"]),
        ("cat <<A <<B\na\nA\nrm x\nB\nmake", ["make"]),
        ("python <<EOF; make\nx\nEOF", ["python <<EOF …", "make"]),
        ("time for i in 1 2; do make; done", ["make"]),
        ("ls app/(auth)/page.tsx *.md(N) && make", ["make"]),
    ],
)
def test_scripts_that_the_grammar_misreads_are_read_right(script, invocations):
    assert texts(script) == invocations


@pytest.mark.parametrize(
    "script",
    [
        "# make test",
        "echo make test",
        "echo 'a; make' \"b && make\" c\\;make",
        "echo '$(make)'",
        "grep '<<EOF' x | head",
        "cat <<'EOF'\n$(make)\nEOF",
        "cat <<EOF\nmake",
        "echo 'never closed; make",
        'echo "never closed\nmake',
        "unused() { make; }",
        "command -v make",
        "sudo -l make",
    ],
)
def test_a_mention_of_a_command_is_not_one(script):
    assert texts(script) == []


@pytest.mark.parametrize(
    ("script", "family"),
    [
        ("sudo -u postgres psql", "psql"),
        ("sudo -Eu postgres --chdir /srv PGHOST=db psql", "psql"),
        ("sudo -upostgres --group=db -- psql", "psql"),
        ("timeout -s KILL 60 pytest", "pytest"),
        ("timeout --kill-after 5 --foreground $LIMIT pytest", "pytest"),
        ("env -i -u HOME A=1 npm run build", "npm run build"),
        ("env -S 'go test' ./...", "go test"),
        ("nice -n 10 nohup stdbuf -o L make", "make"),
        ("nice -10 make", "make"),
        ("/usr/bin/time -f %e -o times make", "make"),
        ("xargs -0 -n 1 -I {} rm {}", "rm"),
        ("xargs -in rm", "rm"),
        ("command -p exec -a name make", "make"),
        ("git -c core.pager=cat --no-pager -C 'a b' push origin", "git push origin"),
        ('"/opt/my tools/7z" x', "7z x"),
    ],
)
def test_a_wrapper_and_its_options_are_not_the_program(script, family):
    assert [invocation.family for invocation in shell.parse(script).invocations] == [family]
    assert shell.family_of(script) == family


@pytest.mark.parametrize(
    ("script", "folder"),
    [
        ("cd web && cd app && make && cd ..", "web/app"),
        ("cd web; cd -P /srv 2>/dev/null; make", "/srv"),
        ("(cd web && ls); make", ""),
        ("(cd web && make)", "web"),
        ("bash -c 'cd web; make'", "web"),
        ("pushd web; ls; popd; make", ""),
        ("cd web; cd -; make", ""),
    ],
)
def test_the_folder_is_where_the_work_starts(script, folder):
    assert shell.parse(script).folder == folder


def test_printing_a_file_counts_as_reading_it():
    assert shell.parse("sed -n 1,80p ./src/app.py; cat a.txt > b.txt").viewed == ["src/app.py"]


def test_a_file_is_viewed_only_if_it_is_shown_and_its_folder_is_known():
    assert shell.parse("x=$(cat a.py); cat 'b.py' 2>log; make; cd web; cat c.py").viewed == ["b.py"]


def test_a_key_leaves_out_messages():
    (invocation,) = shell.parse("gh pr edit 'a b' --body=\"one two three four\"").invocations
    assert invocation.key == "gh pr edit 'a b' --body=…"


def test_hostile_scripts_do_not_crash_the_process():
    program = r"""
from index.extract import shell
for unit in ["(", "$(", 'a="$(', "{ ", "a|", ")", "a=(", "<<A\n", "sudo ", "f(){ f;f; };f;", "{\U0010ffff", "\ud800\0"]:
    shell.parse(unit * 100_000)
    shell.family_of(unit * 100_000)
print(shell.parse("( " * 990 + "make" + " )" * 990).programs)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert result.stdout == b"['make']\n", result.stderr


def test_the_grammar_stops_rereading_a_broken_script(monkeypatch):
    script = ")" * 3000
    assert shell_syntax._syntax_tree(script).end_byte < len(script)
    monkeypatch.setattr(shell_syntax, "MAX_PASSES", len(script))
    assert shell_syntax._syntax_tree(script).end_byte == len(script)


@pytest.mark.parametrize("unit", ["ls | ", "x=`ls` "])
def test_reading_stops_after_too_many_pipes_or_backticks(unit):
    assert shell.family_of(texts(unit * 100 + "make")[0]) == "make"
    assert texts(unit * 300 + "make") == []


def test_threads_parse_at_the_same_time():
    commands = [f"make 'target{number}'{' x' * 200}" for number in range(200)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(texts, commands)) == [[command] for command in commands]


WORK = st.sampled_from(["make", "go test ./...", "rm 'a; b'", 'A=1 sudo -u x psql -c "x | y"', "tar c $(ls) > x.tar"])
SURROUNDINGS = st.sampled_from(
    [
        "%s",
        "( %s )",
        "{ %s; }",
        "ls | sort | %s",
        "# rm x\n%s",
        "echo 'rm x' && %s 2>&1",
        "for x in a b; do %s; done",
        "if [ -f x ]; then\n%s\nfi",
        "cat <<EOF\nrm x\nEOF\n%s",
    ]
)
FRAGMENTS = st.sampled_from(
    [*"\"'\\$(){}&|;\n =`#<>!é", *"<<EOF EOF $( 2>&1 -c -S a.py".split(), " | ", " && "]
    + [f"{word} " for word in "ls grep cat cd make git sudo env bash for do done case in time".split()]
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.tuples(WORK, SURROUNDINGS, st.sampled_from(["; ", "\n", " && ", " || "])), min_size=1, max_size=6))
def test_commands_are_found_wherever_they_stand(steps):
    script = "".join(around % command + operator for command, around, operator in steps) + "true"
    assert texts(script) == [command for command, _, _ in steps]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(["", "ls ", "git log | grep "]), st.lists(FRAGMENTS, max_size=12))
def test_the_quick_check_agrees_with_the_parser_on_any_text(start, fragments):
    script = start + "".join(fragments)
    parsed = shell.parse(script)
    if shell.only_looks(script):
        assert not parsed.invocations
        assert not parsed.viewed
