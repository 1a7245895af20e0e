"""Arguments for any operation or tool, made from its signature and a table of values by parameter name."""

from inspect import Parameter
from itertools import product

from msgspec import inspect as types

from index.core.project_overrides import DEFAULT
from peer.agents.kit.hook_event import When
from tests.promises.history import ERROR, FAILING_COMMAND, FILE

# Commands that these tests do not run, with the reason. A command's subcommands go with it.
NOT_RUN = {
    "pair": "needs another process",
    "sync": "needs another process",
    "bundle import": "is a way to sync",
    "mailbox add": "is a way to sync",
    "mailbox remove": "is a way to sync",
    "mailbox sync": "is a way to sync",
    "checkpoint summarise": "starts a real agent",
    "asset finish": "is the second half of the tool `asset`, which calls the other `asset` commands",
    "api": "would cut off the test's own client",
    "config set": "would change the settings under test",
    "config unset": "would change the settings under test",
    "rebuild": "only makes the index anew",
    "forget": "must see everything, and is run by the tests of forgetting themselves",
    "unforget": "must see everything",
    "revoke": "changes who is in a space",
    "leave": "changes who is in a space",
    "devices rename": "takes a machine's name, which is not memory",
    "space create": "takes a space's name, which is not memory",
    "space invite": "changes who is in a space",
    "space leave": "changes who is in a space",
    "space assign": "changes which machines are sent a project",
    "space withdraw": "must see everything",
    "space unassign": "changes which machines are sent a project",
}
# Flags that are never given: with the first two a call does not end, and the last fetches a model.
NOT_GIVEN = {"follow", "wait", "vectors"}


class MissingValues(AssertionError):
    def __init__(self, operation, name):
        super().__init__(
            f"`{operation.name}` takes `{name}`, for which this test has no value. "
            f'Add "{name}" or "{operation.name}: {name}" to the table of values in tests/promises/arguments.py.'
        )


def runnable(operations):
    """Return the operations that are not in NOT_RUN."""
    return [
        operation
        for name, operation in operations.items()
        if not any(f"{name} ".startswith(f"{command} ") for command in NOT_RUN)
    ]


def values_for(client, histories, texts, names):
    """Return values by parameter name, or by `COMMAND: NAME` for a command and its subcommands.

    The first value is the usual one. `texts` are for free text and questions, and `names` for names and ids.
    """

    def ids(*kinds):
        return [getattr(history, kind) for history in histories for kind in kinds]

    sessions = [*ids("session"), *(f"first-{session}" for session in ids("session")), *names]
    checkpoints = [*ids("checkpoint"), "1", *names]
    projects = [str(client.shop), "shop", *names]
    new_file = [str(client.shop / "written.html")]
    free_text = "action error key note prompt query reason reply summary tag tags text title topic what when"
    return dict.fromkeys(free_text.split(), texts) | {
        "after": ["0"],
        "agent": ["claude", *names],
        "as_of": ["1d"],
        "at": checkpoints,
        "by": [*ids("note"), *names],
        "card": [str(client.shop / "written.svg")],
        "command": texts,
        "due": ["3d"],
        "embed": ["http://127.0.0.1:1"],
        "error": [ERROR, *texts],
        "exchange": ["1"],
        "file": new_file,
        "folder": [str(client.shop / "written"), str(client.shop)],
        "glob": ["*.py"],
        "id": [*ids("session", "note", "deleted_note", "intention", "message", "task", "asset"), *names],
        "in_": checkpoints,
        "into": projects,
        "kind": ["note", "session", *names],
        "lines": ["1-5"],
        "machine": ["desktop", "laptop", *names],
        "name": checkpoints,
        "names": checkpoints,
        "new_name": names,
        "one": checkpoints,
        "other": ["2", *checkpoints],
        "path": [FILE, *names],
        "paths": ["GEMINI.md"],
        "pattern": texts,
        "pointer": [*ids("pointer"), *names],
        "project": [*projects, "all"],
        "query": [*texts, ERROR, FILE],
        "replaces": [*ids("note", "session"), *names],
        "root": [str(client.home)],
        "session": sessions,
        "since": ["3d"],
        "also": [[text] for text in texts],
        "branch": ["main"],
        "space": ["personal"],
        "notes choose: wording": ["1"],
        "span": ["00000000"],
        "stage": checkpoints,
        "stages": names,
        "symbol": names,
        "to": checkpoints,
        "workspace": [DEFAULT.id, *names],
        "asset: id": [*ids("asset"), *names],
        "asset: path": [FILE, *new_file],
        "asset add: name": names,
        "asset get: path": new_file,
        "broadcast: to": projects,
        "checkpoint new: name": names,
        "config: key": ["trust.search"],
        "export: path": new_file,
        "import: path": [str(client.home / "import.jsonl")],
        "intentions: id": [*ids("intention"), *names],
        "line: kind": ["broadcast", "tool"],
        "notes: id": [*ids("note", "deleted_note"), *names],
        "projects: name": names,
        "restore: to": new_file,
        "space who: target": [*projects, *ids("session", "note")],
        "task: id": [*ids("task"), *names],
        "tasks: id": [*ids("task"), *names],
        "workspaces: name": names,
    }


def argument_sets(operation, values):
    """Return the calls to make: the usual one, and then each other value of each parameter in turn.

    A required choice, such as a tool's mode, selects what the call does, so each choice gets all of those calls.
    """
    fields = {field.name: _plain(field.type) for field in types.type_info(operation.arguments).fields}
    choices = {name: _choices(operation, name, kind, values) for name, kind in fields.items()}
    required = [parameter.name for parameter in operation.parameters if parameter.default is Parameter.empty]
    for name in required:
        if not choices[name]:
            raise MissingValues(operation, name)
    usual = [choices[name] if isinstance(fields[name], types.LiteralType) else choices[name][:1] for name in required]

    calls = []
    for combination in product(*usual):
        base = dict(zip(required, combination, strict=True))
        calls.append(base)
        earlier = {}  # on a command line, an optional word can only follow those before it
        for parameter in operation.parameters:
            name = parameter.name
            calls += [earlier | base | {name: value} for value in choices[name]]
            if parameter.kind is not Parameter.KEYWORD_ONLY and choices[name]:
                earlier[name] = choices[name][0]
    return [call for number, call in enumerate(calls) if call not in calls[:number]]


def _choices(operation, name, kind, values):
    if name in NOT_GIVEN:
        return []
    if isinstance(kind, types.BoolType):
        return [True]
    if isinstance(kind, types.LiteralType):
        return list(kind.values)
    command = operation.name.partition(" ")[0]
    keys = [key for key in (f"{operation.name}: {name}", f"{command}: {name}", name) if key in values]
    if not keys:
        if isinstance(kind, types.IntType | types.FloatType):
            return []
        raise MissingValues(operation, name)
    if isinstance(kind, types.CollectionType):
        return [[value] for value in values[keys[0]]]
    return values[keys[0]]


def _plain(kind):
    """Return the type inside `Annotated` and `| None`."""
    if isinstance(kind, types.Metadata):
        return _plain(kind.type)
    if isinstance(kind, types.UnionType):
        return _plain(next(member for member in kind.types if not isinstance(member, types.NoneType)))
    return kind


def hook_payloads(client, prompts, output):
    """Return Claude Code's payloads for each point at which a hook runs."""
    file = {"file_path": str(client.shop / FILE)}

    def tool(event, name, arguments, **more):
        return {"hook_event_name": event, "tool_name": name, "tool_input": arguments, **more}

    payloads = {
        When.START: [{"hook_event_name": "SessionStart", "source": "startup"}],
        When.PROMPT: [{"hook_event_name": "UserPromptSubmit", "prompt": prompt} for prompt in [*prompts, ERROR]],
        When.BEFORE_EDIT: [tool("PreToolUse", "Edit", file | {"new_string": output})],
        When.BEFORE_COMMAND: [tool("PreToolUse", "Bash", {"command": text}) for text in (FAILING_COMMAND, output)],
        When.BEFORE_READ: [tool("PreToolUse", "Read", file)],
        When.BEFORE_TOOL: [tool("PreToolUse", "mcp__peer__broadcast", {"text": output})],
        When.AFTER_TOOL: [tool("PostToolUse", "Read", file, tool_response=output)],
        When.FAILURE: [tool("PostToolUseFailure", "Bash", {"command": "pytest"}, error=f"{ERROR}\n{output}")],
        When.BEFORE_COMPACTION: [{"hook_event_name": "PreCompact"}],
        When.AFTER_COMPACTION: [{"hook_event_name": "SessionStart", "source": "compact"}],
        When.STOP: [{"hook_event_name": "Stop", "last_assistant_message": output}],
        When.END: [{"hook_event_name": "SessionEnd"}],
    }
    missing = set(When) - payloads.keys()
    assert not missing, f"Add a payload for {missing} to hook_payloads in tests/promises/arguments.py."
    return payloads
