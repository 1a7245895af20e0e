"""install.sh, run on machines that have neither the checkout nor a compiler."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support.machines import ROOT, eventually
from tests.support.transcripts import write_session

pytestmark = pytest.mark.skipif(not shutil.which("uv"), reason="uv is not on the PATH")

SOLVED = [
    ("user", "The payment webhook times out on staging."),
    ("run", "curl -m 5 localhost:8080/webhook", "curl: (28) Operation timed out", 28),
    ("assistant", "The webhook waited on pgbouncer. Raising default_pool_size to 40 fixed the timeout."),
]
MIRROR_VARIABLES = "UV_INDEX", "UV_DEFAULT_INDEX", "PIP_INDEX", "PIP_CERT", "SSL_CERT_", "HTTPS_PROXY"


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def commit(repository):
    git = ["git", "-C", repository, "-c", "user.name=dev", "-c", "user.email=dev@example.com"]
    for arguments in ["init", "-q"], ["add", "."], ["commit", "-qm", "Change"]:
        output(*git, *arguments, env={"PATH": os.environ["PATH"]})


@pytest.fixture
def repository(tmp_path):
    """The package's files as they are now, committed or not."""
    copy = tmp_path / "peer source"
    for name in output("git", "ls-files", "-co", "--exclude-standard", ":!tests", ":!docs", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    commit(copy)
    return copy


@pytest.fixture
def fresh(machines, tmp_path):
    """Make a machine without Peer, uv or a compiler."""

    def make(name):
        installing = {name: value for name, value in os.environ.items() if name.startswith(MIRROR_VARIABLES)}
        installing |= {"UV_CACHE_DIR": output("uv", "cache", "dir"), "CC": "false", "CXX": "false"}
        peer = tmp_path / name / ".local/bin/peer"
        return machines(name, executable=peer, PATH=f"{sys.base_prefix}/bin:{os.defpath}", **installing)

    return make


def with_uv(machine):
    machine.executable.parent.mkdir(parents=True)
    machine.executable.with_name("uv").symlink_to(shutil.which("uv"))
    return machine


def piped(machine, *arguments, **environment):
    """Run the installer the way `curl … | sh -s -- ARGUMENTS` does."""
    script, environment = (ROOT / "install.sh").read_text(), machine.environment | environment
    return subprocess.run(
        ["sh", "-s", "--", *arguments], input=script, cwd=machine.home, env=environment, capture_output=True, text=True
    )


def test_installed_from_a_wheel_and_from_git_it_does_the_main_job_and_upgrades(fresh, repository, tmp_path):
    output("uv", "build", "--wheel", "--out-dir", tmp_path / "dist", repository)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    laptop, desktop = fresh("laptop"), with_uv(fresh("desktop"))
    write_session(laptop.home, "codex", SOLVED)

    for done in piped(laptop, wheel, UV_NO_BUILD="1"), piped(desktop, repository.as_uri()):
        assert done.returncode == 0, done.stderr
        assert "peer search" in done.stdout
        assert "export PATH=" in done.stdout
    assert laptop.executable.with_name("uv").exists()
    environment = desktop.executable.resolve().parents[1]
    assert list(environment.glob("lib/python3.1[12]/site-packages/index/__pycache__/*.pyc"))
    (requirement,) = tomllib.loads((environment / "uv-receipt.toml").read_text())["tool"]["requirements"]
    assert requirement["git"].startswith(repository.as_uri())

    assert laptop.json("status")["sessions"] == 1
    laptop.pair_with(desktop)
    laptop.run("sync")
    laptop.stop()
    (hit,) = eventually(lambda: desktop.hits("webhook timeout"))
    assert (hit["agent"], hit["machine"]) == ("codex", "laptop")
    assert "default_pool_size to 40" in desktop.run("show", hit["id"]).stdout

    (old,) = desktop.peers()
    with (repository / "peer/__init__.py").open("a") as package:
        package.write("UPGRADED = True\n")
    commit(repository)
    done = piped(desktop)  # from where it came last time
    assert done.returncode == 0, done.stderr
    assert output(environment / "bin/python", "-c", "import peer; print(peer.UPGRADED)", cwd=desktop.home) == "True"
    (new,) = desktop.peers()
    assert new.pid != old.pid
    assert [later["id"] for later in desktop.hits("webhook timeout")] == [hit["id"]]

    imports = desktop.run("search", "webhook", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "cli.launcher" in loaded
    assert not loaded & {"re", "typing", "json", "argparse", "socket", "pathlib", "msgspec", "asyncio"}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "Say where Peer comes from"),
        (["missing.whl"], "missing.whl is not a git URL, a wheel or a checkout"),
        (["--force"], "There is no option --force"),
        ([".", "."], "one source only"),
    ],
)
def test_a_wrong_call_says_what_is_wrong_and_installs_nothing(fresh, arguments, complaint):
    laptop = with_uv(fresh("laptop"))

    done = piped(laptop, *arguments)

    assert done.returncode == 1
    assert complaint in done.stderr
    assert not laptop.executable.exists()
