"""What a command does to a checkout or a machine, as far as its words tell."""

import re
from collections.abc import Iterable

from index.extract.shell import Invocation

# Keeping a record of the work is no part of a fix.
BOOKKEEPING = "git add", "git commit", "git push", "gh pr", "gh api", "gh run"

# This is searched for in a whole command line, since the command may run behind `ssh`, `xargs` or `docker exec`.
_DESTRUCTIVE = re.compile(
    r"""(?<![\w./-])(?:/\w+)*/?(?:
        (?:rm|rmdir|rimraf|shred|truncate|dropdb|mkfs\S*|p?kill|killall|kill-port|Remove-Item)(?![\w./-])
        | dd\ .*\bof= | fuser\ .*-k | (?:find|rsync)\ .*\ --?delete
        | git\ (?:-[Cc]\ \S+\ )*(?:
            reset\ .*--(?:hard|merge) | clean\b | restore\ (?!--staged\ (?!.*--worktree)) | stash\ (?:drop|clear)
            | checkout\ (?:.*\ )?(?:--|\.|-f|--force|--ours|--theirs|[\w/.-]*\.[a-z]\w*)(?:\ |$)
            | switch\ .*(?:-f\b|--force|--discard) | push\ (?:.*\ )?(?:-\w*f\b|--force|--delete|-d\b|--mirror|[+:]\w)
            | (?:branch|tag)\ (?:.*\ )?(?:-[dD]\b|--delete) | worktree\ remove | update-ref\ -d | filter-(?:branch|repo)
            | reflog\ expire | rebase\ --skip)
        | (?:docker|podman)(?:-compose)?\ .*(?:\b(?:rmi|prune)\b|\bdown\b.*\ (?:-v|--volumes))
        | (?:kubectl|gh|gcloud|az|aws|helm|terraform|tofu|pulumi|cdk|fly|heroku)\ .*\b(?:delete|destroy|uninstall)\b
        | (?i:drop\ (?:table|database|schema)|truncate\ table|delete\ from|flush(?:all|db))\b
    )
    | \b(?:db|database|migrate|ecto|schema)[:.\ -](?:reset|drop|fresh|wipe)\b | \breset[_-]db\b | manage\.py\ flush
    | --force-reset | --accept-data-loss | downgrade\ base""",
    re.X,
)
_BYPASS = re.compile(
    r"--no-(?:verify|check|gpg-sign|lint)|--(?:skip|ignore|exclude|deselect|insecure|exit-zero|passWithNoTests)"
    r"|-D\S*(?i:skip)|\b\w*SKIP\w*=|\bHUSKY=0|hooksPath=|-x test\b|(?i:ssl_?verify=false)|REJECT_UNAUTHORIZED=0"
)
_OTHER_CODE = re.compile(r"git (?:stash|checkout|switch|reset|restore|revert|bisect)\b")
_REWRITING = re.compile(r"fmt\b|\b(?:format|fix|write|black|isort|autocorrect|spotlessApply)\b|rubocop -[aA]\b", re.I)
_REPORT_ONLY = re.compile(r"--(?:check|diff|dry-run|verify)|:check\b|gofmt -[lde]\b|-format\b")
_PREPARING = re.compile(
    r"\b(?:install|reinstall|i|add|ci|sync|tidy|get|download|vendor|update|upgrade|restore|rebuild|gen|generate|codegen"
    r"|migrate|makemigrations|seed|init|setup|bootstrap|configure|up|start|restart|login|trust|allow|use|export|unset"
    r"|source|chmod|mkdir|createdb|pull|fetch|rebase|clean|build)\b"
)
_PROBING = re.compile(
    r"(?:curl|wget|ping|nc|dig|lsof|pgrep|netstat|ss|whoami|id|uname|wait|open|gh (?!auth))\b"
    r"|\S+ (?:\S+ )?(?:ps|logs?|list|ls|show|view|status|info|inspect|doc|env|version|why|describe|help)\b"
)


def destroys(command: str) -> bool:
    """Tell whether a command line may delete files, data, history or processes."""
    return _DESTRUCTIVE.search(command) is not None


def bypasses(command: str) -> set[str]:
    """Return the options of a command line that turn a check off, such as `--no-verify`."""
    return set(_BYPASS.findall(command))


def swaps_code(invocation: Invocation) -> bool:
    """Tell whether a command puts other code in the checkout, so that a check after it tests something else."""
    return _OTHER_CODE.match(invocation.family) is not None and {"-b", "-c"}.isdisjoint(invocation.words)


def rewrites(invocation: Invocation) -> bool:
    """Tell whether a command is a formatter, or a linter that mends what it finds."""
    options = (word for word in invocation.arguments if word.startswith("-"))
    line = " ".join([invocation.family, *options])
    return _REWRITING.search(line) is not None and not _REPORT_ONLY.search(line)


def prepares(invocations: Iterable[Invocation]) -> bool:
    """Tell whether any of some commands installs, generates, migrates or starts something."""
    names = (" ".join([invocation.family, *invocation.arguments[:2]]) for invocation in invocations)
    return any(map(_PREPARING.search, names))


def probes(invocation: Invocation) -> bool:
    """Tell whether a command only asks how things stand."""
    return _PROBING.match(invocation.family) is not None
