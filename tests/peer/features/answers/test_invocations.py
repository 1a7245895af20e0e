from index.answers import advice
from index.core.scope import EVERYTHING


def ran(script, status=0, output=""):
    return "run", script, output, status


async def test_how_gives_the_invocation_that_worked_and_where(memory):
    await memory.add("one", [ran("make test", 2), ran("cat test.log"), ran("ruff check tests/test_a.py")])
    await memory.add("two", [ran("cd api && DB=mem just test 2>&1 | tail -5")] * 2, on="desktop")

    first, *others = (await memory.ask("how", what="How do I run the tests?")).commands

    assert first.command == "DB=mem just test"
    assert first.folder == "api"
    assert first.machines == ["desktop"]
    assert first.worked == 2
    assert others == []
    assert (await memory.ask("how", what="just", machine="laptop")).commands == []


async def test_how_finds_a_command_by_the_request_that_it_answered(memory):
    await memory.add("one", [("user", "deploy to staging"), ran("./ship.sh eu-2"), ("user", "next"), ran("make")])

    found = await memory.ask("how", what="deploy")

    assert found.matched == "request"
    assert [recipe.command for recipe in found.commands] == ["./ship.sh eu-2"]


async def test_how_prefers_this_project_and_then_looks_at_the_others(memory, tmp_path):
    blog = tmp_path / "blog"
    blog.mkdir()
    await memory.add("one", [ran("cargo build"), ran("cargo bench")] * 3)
    await memory.add("two", [ran("hugo build")], root=str(blog))

    assert [recipe.command for recipe in (await memory.ask("how", cwd=blog, what="build")).commands] == ["hugo build"]
    assert [recipe.project for recipe in (await memory.ask("how", cwd=blog, what="bench")).commands] == ["shop"]
    assert len((await memory.ask("how", cwd=blog, what="build", project="all")).commands) == 2


async def test_a_program_is_missing_only_on_the_machine_that_lacked_it_and_until_it_is_there(memory, tmp_path):
    def advised(script, path=None):
        found = advice.before_command(memory.view, EVERYTHING, script, path)
        return found and found.text

    await memory.add("far", [ran("podman ps", 127, "bash: podman: command not found")], on="desktop")
    await memory.add("near", [ran("python app.py", 127, "zsh: command not found: python"), ran("python3 app.py")])
    await memory.add("inside", [ran("docker exec db jq .", 127, "jq: command not found")])
    await memory.add("mishap", [ran("PATH= grep x y", 127, "grep: command not found")])

    assert advised("podman ps") is None
    assert advised("jq .", str(tmp_path)) is None
    assert advised("grep x y") is None
    assert "not found on this machine" in advised("cd x && python other.py")
    assert "python3 app.py" in advised("python other.py")
    (tmp_path / "python").touch(0o755)
    assert advised("python other.py", str(tmp_path)) is None
    await memory.add("later", [ran("python tool.py")])
    assert advised("python other.py") is None


async def test_a_command_that_only_ever_failed_gets_the_one_that_worked(memory):
    wrong = ran("npm install", 1, "npm ERR! ERESOLVE unable to resolve dependency tree")
    await memory.add(
        "one", [wrong, ran("npm install --force"), ran("make", 2, "error: no rule"), ran("make docs -j4 -k")]
    )

    assert "npm install --force" in advice.before_command(memory.view, EVERYTHING, "npm install 2>&1").text
    assert advice.before_command(memory.view, EVERYTHING, "make") is None
    await memory.add("two", [ran("npm install")])
    assert advice.before_command(memory.view, EVERYTHING, "npm install") is None


async def commands_for(memory, what):
    return [recipe.command for recipe in (await memory.ask("how", what=what)).commands]


async def test_what_merely_ran_after_a_request_is_no_answer(memory):
    await memory.add(
        "one", [("user", "is the release out?"), ran("git remote -v"), ran("gh run list"), ran("make test")]
    )
    await memory.add("two", [("user", "mend the release notes"), ("edit", "a.md", "x", "y"), ran("./preview.sh")])

    assert await commands_for(memory, "release") == []


async def test_a_task_is_found_by_its_usual_spelling_and_not_inside_other_words(memory):
    await memory.add("one", [ran("cargo fmt"), ran("git add format.rs"), ran("go tool trace"), ran("npx jest")])

    assert await commands_for(memory, "format") == ["cargo fmt"]
    assert await commands_for(memory, "tests") == ["npx jest"]
    assert await commands_for(memory, "race") == []


async def test_a_task_that_an_agent_only_wrote_out_is_found_and_marked(memory):
    reply = "To run the e2e tests:\n```sh\nSLOW=1 mise run test:e2e\nmise run test:e2e\n```\nSee `the test:e2e` task."
    await memory.add("one", [ran("mise run lint"), ran("go vet ./e2e_test"), ("assistant", reply)])

    assert await commands_for(memory, "e2e tests") == ["mise run test:e2e", "go vet ./e2e_test"]
    assert (await memory.text("how", what="e2e tests")).count("no run is recorded") == 1
    await memory.add("two", [ran("mise run test:e2e", 1)])
    assert await commands_for(memory, "e2e tests") == ["go vet ./e2e_test"]


async def test_a_destructive_form_of_a_command_is_given_only_to_who_asks_for_it(memory):
    await memory.add("one", [ran("git push"), ran("git push --force"), ran("mkdir push")])

    assert await commands_for(memory, "push") == ["git push"]
    assert await commands_for(memory, "force push") == ["git push --force"]
