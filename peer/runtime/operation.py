"""The operation table. A function's signature and docstring are all that an interface needs to know of it.

    @operation("notes tag", Group.NOTES)
    async def tag_note(call: Call, id: Annotated[str, described("the note")], *, remove: bool = False) -> Note:
        ...

Parameters before `*` are positional on the command line and the rest are flags. The result is a msgspec struct,
or None when the operation has emitted all that it has to show.
"""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import cached_property
from types import NoneType
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta, Struct

from crdt.errors import BadArguments
from peer.runtime.call import Call
from peer.runtime.machine import Machine
from peer.runtime.registry import load


class Group(StrEnum):
    """The headings of `peer --help`, in order."""

    RECALL = "Recall"
    ANSWERS = "Answers"
    NOTES = "Notes and messages"
    CHECKPOINTS = "Checkpoints"
    AGENTS = "Agents"
    MACHINES = "Machines"
    PRIVACY = "Privacy"
    UPKEEP = "Upkeep"
    HIDDEN = ""  # for Peer's own commands to call


class Access(Enum):
    """What an operation may do."""

    READ = auto()  # writes no memory, and also runs where the background peer cannot be reached
    WRITE = auto()
    ADMIN = auto()  # for the person alone, never for an agent's token; a tool of this kind asks the person


def described(description: str, **limits: Any) -> Meta:
    """Return a parameter's annotation: its help text, and limits such as `ge` or `max_length`."""
    return Meta(description=description, **limits)


JSON_VERSION = 1
MAX_TEXT = 100_000

# On the command line these take all the remaining words. A query also takes words that look like flags,
# and a text of `-` is read from standard input.
Query = Annotated[str, Meta(max_length=10_000, extra={"words": "query"})]
Text = Annotated[str, Meta(max_length=MAX_TEXT, extra={"words": "text"})]
Project = Annotated[str | None, described("a project's path, remote or short name")]
Limit = Annotated[int, described("how many at most", ge=1, le=100_000)]
Yes = Annotated[bool, described("do not ask first")]

# Marks for a parameter that a REST request may leave out. The first is filled with the project of the registered
# session, since a request has no working directory. The second is filled with the Idempotency-Key header.
SESSION_PROJECT = Meta(extra={"filled_with": "session project"})
IDEMPOTENCY_KEY = Meta(extra={"filled_with": "idempotency key"})

Function = Callable[..., Awaitable[Any]]
F = TypeVar("F", bound=Function)
T = TypeVar("T")


def parsed(given: Mapping[str, object], shape: type[T], hint: str) -> T:
    """Convert loosely typed values to a struct, or raise `BadArguments` with the hint."""
    try:
        return msgspec.convert(given, shape, strict=False)
    except msgspec.ValidationError as error:
        raise BadArguments(str(error).replace("`$.", "`"), hint=hint) from error


def _limits_inside(hint: Any) -> Any:
    """Turn `Annotated[int | None, limits]` into `Annotated[int, limits] | None`, the only form that msgspec checks."""
    if get_origin(hint) is not Annotated:
        return hint
    inner, *annotations = get_args(hint)
    members = get_args(inner)
    if members[1:] != (NoneType,):
        return hint
    return Annotated[members[0], *annotations] | None


@dataclass
class Delegated:
    """A tool's result that is a `peer` command line, for the agent's own `peer mcp` process to run."""

    arguments: list[str]
    fine: Sequence[int] = (0,)  # the exit statuses that count as success


Offered = Callable[[Machine], bool]


@dataclass
class Operation:
    """A registered command or MCP tool."""

    name: str
    group: Group
    access: Access
    function: Function
    for_agents: bool = False
    reports_folder: bool = False
    offered: Offered | None = None  # for a tool that the person has to turn on

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0]

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        """The function's parameters after `call`."""
        return list(inspect.signature(self.function).parameters.values())[1:]

    @cached_property
    def arguments(self) -> type[Struct]:
        """A struct with a field for each parameter, which checks arguments and gives their schema."""
        fields = []
        for parameter in self.parameters:
            default = msgspec.NODEFAULT if parameter.default is parameter.empty else parameter.default
            fields.append((parameter.name, _limits_inside(self._hints[parameter.name]), default))
        return msgspec.defstruct(self.function.__name__, fields, kw_only=True, forbid_unknown_fields=True)

    def parameter_marked(self, mark: Meta) -> str | None:
        """Return the name of the parameter whose annotation carries a mark, such as `SESSION_PROJECT`."""
        return next((name for name, hint in self._hints.items() if mark in get_args(hint)), None)

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return get_type_hints(self.function, include_extras=True)

    async def __call__(self, call: Call, given: Mapping[str, object]) -> object:
        """Run with arguments from outside, where a number may come as "5" or 5.0 and a missing value as null."""
        present = {name: value for name, value in given.items() if value is not None}
        arguments = parsed(present, self.arguments, f"See `peer {self.name} --help`.")
        if self.reports_folder:
            call.machine.report_folder_used(call.cwd)
        return await self.function(call, **msgspec.structs.asdict(arguments))


_operations: dict[str, Operation] = {}
_tools: dict[str, Operation] = {}


def _register(table: dict[str, Operation], entry: Operation) -> None:
    if entry.name in table:
        raise ValueError(f"Two operations are called {entry.name}.")
    table[entry.name] = entry


def operation(
    name: str, group: Group, access: Access = Access.WRITE, *, for_agents: bool = False, reports_folder: bool = False
) -> Callable[[F], F]:
    """Make a function a command and a REST route. An agent's token may call it only with `for_agents`.

    With `reports_folder`, each call tells the services that memory is being used in the caller's folder.
    """
    if for_agents and access is Access.ADMIN:
        raise ValueError(f"{name} is for the person alone, and cannot be opened to agents.")

    def register(function: F) -> F:
        _register(_operations, Operation(name, group, access, function, for_agents, reports_folder))
        return function

    return register


def tool(name: str, access: Access = Access.WRITE, *, offered: Offered | None = None) -> Callable[[F], F]:
    """Offer a function over MCP. Every definition costs agents tokens, so keep its arguments and description short."""

    def register(function: F) -> F:
        reads = access is Access.READ
        entry = Operation(name, Group.HIDDEN, access, function, for_agents=True, reports_folder=reads, offered=offered)
        _register(_tools, entry)
        return function

    return register


def operations() -> Mapping[str, Operation]:
    load("operations")
    return _operations


def tools() -> Mapping[str, Operation]:
    load("tools")
    return _tools


def as_json(result: object) -> bytes:
    """Return a result as one line of JSON, the same on the command line and over HTTP."""
    return msgspec.json.encode({"version": JSON_VERSION, **msgspec.to_builtins(result)}) + b"\n"
