"""One use of every command, MCP tool and hook, in an order in which each can succeed.

`{n}` is the round. `NAME = …` keeps the result's id, or its pointer, for later lines.
"""

COMMANDS = """
    start; status; doctor; sources; index; config; config set capture.output true; config unset capture.output
    log; devices; devices rename laptop; sync; audit; stats; api; ui --no-open
    search {decision}; search {question}; sessions; show {session}; today; ctx; ctx {decision}; ctx {session}
    blame {file}; files {decision}; how pytest; fix {error}; friction; insights; wip; restore {file}; share {session}
    note = remember Staging {n} needs the VPN; notes; notes edit {note} Staging {n} needs a key; notes tag {note} ops
    notes history {note}; notes delete {note}; notes restore {note}; promote {session}; ingest {home}/guide.md
    intention = intentions add Bump {n} --when release; intentions; intentions cancel {intention}
    broadcast The API changed {n}; inbox; line; who
    task = tasks add Migrate {n}; tasks; tasks show {task}; tasks claim {task}; tasks update {task} --note Halfway
    tasks result {task} Done; tasks close {task}
    asset = asset add {home}/guide.md; asset list; asset show {asset}; asset note {asset} Read
    asset get {asset} {home}/guide-{n}.md
    checkpoint template; checkpoint new a{n}; checkpoint take a{n}; checkpoint new b{n}; checkpoint; back; forward
    goto a{n}; link a{n} b{n}; save {session}; load; checkpoint show {session}; checkpoint search {decision}
    checkpoint skip {session}; checkpoint unskip {session}; checkpoint move {session} b{n}; unlink a{n} b{n}
    checkpoint drop {session} 1; checkpoint undo; checkpoint rewrite {session} 1 --reply Shorter
    checkpoint export {home}/checkpoints-{n}; checkpoint remove {session}; checkpoint rename a{n} c{n}
    checkpoint delete c{n}; checkpoint backfill --dry-run
    projects; projects create p{n}; projects create q{n}; projects rename p{n} r{n}; projects root r{n} {home}/root-{n}
    workspaces create v{n}; workspaces create w{n}; workspaces; workspaces rename v{n} u{n}; projects move r{n} w{n}
    projects merge q{n} r{n}; projects split r{n}; workspaces merge u{n} w{n}; workspaces delete w{n}
    projects create gone{n}; projects delete gone{n}
    space create s{n}; space; space assign pattern-{n}* s{n}; space unassign pattern-{n}*; space leave s{n} --yes
    mailbox list; pointer = router digest {long}; expand {pointer}; router stats; router tune
    forget {session} --dry-run; forget --list
"""

# These run in the caller's own process, so they have no route.
LOCAL_COMMANDS = """
    --version; --help; completion bash; install --dry-run; uninstall --dry-run; service status
    run -- true; read {home}/guide.md; grep Staging {home}/guide.md; handoff {session} --to codex
    resume {session} --dry-run
"""

# These go through the whole history, so they run once.
LONG_COMMANDS = """
    verify; router report; export {home}/export.jsonl; import {home}/export.jsonl; view {home}/view.html
    rebuild; forget {session} --yes; unforget {session}; stop; start
"""

TOOLS = [
    ("recall", {"query": "{decision}"}),
    ("show", {"id": "{session}"}),
    ("work", {"mode": "fix", "query": "{error}"}),
    ("remember", {"text": "Deploys {n} wait for the lock"}),
    ("broadcast", {"text": "The lock {n} is free"}),
    ("inbox", {}),
    ("task", {}),
    ("asset", {}),
    ("checkpoint", {"mode": "create", "name": "m{n}"}),
    ("checkpoints", {"mode": "load"}),
]

PYTEST = {"tool_name": "Bash", "tool_input": {"command": "pytest -q"}}
HOOKS = [
    ("SessionStart", {"source": "startup"}),
    ("UserPromptSubmit", {"prompt": "{question}"}),
    ("PreToolUse", PYTEST),
    ("PreToolUse", {"tool_name": "Edit", "tool_input": {"file_path": "{file}"}}),
    ("PostToolUse", PYTEST | {"tool_response": "12 passed"}),
    ("PostToolUseFailure", PYTEST | {"error": "{error}"}),
    ("PreCompact", {}),
    ("Stop", {}),
    ("SessionEnd", {}),
]


def lines_of(commands):
    """Yield each command's words, and the name under which its result is kept."""
    for command in filter(str.strip, commands.replace("\n", ";").split(";")):
        kept, _, words = command.rpartition(" = ")
        yield words.split(), kept.strip()


def filled(value, facts):
    if isinstance(value, dict):
        return {key: filled(inner, facts) for key, inner in value.items()}
    return [filled(inner, facts) for inner in value] if isinstance(value, list) else value.format(**facts)
