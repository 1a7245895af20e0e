"""The operation table. A function's signature and docstring are all that the faces need to know of it.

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
from peer.api.call import Call, Face
from peer.features import load_all
from peer.machine import Machine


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
    READ = auto()  # changes nothing, and also runs where the background peer cannot be reached
    WRITE = auto()
    ADMIN = auto()  # for the person alone, never for an agent's token; a tool of this kind asks the person


def described(description: str, **limits: Any) -> Meta:
    return Meta(description=description, **limits)


MAX_TEXT = 100_000
# On the command line these take all the remaining words. A query also takes words that look like flags,
# and a text of `-` is read from standard input.
Query = Annotated[str, Meta(max_length=10_000, extra={"words": "query"})]
Text = Annotated[str, Meta(max_length=MAX_TEXT, extra={"words": "text"})]
Project = Annotated[str | None, described("a project's path, remote or short name")]
Limit = Annotated[int, described("how many at most", ge=1, le=100_000)]
Yes = Annotated[bool, described("do not ask first")]

Function = Callable[..., Awaitable[Any]]
F = TypeVar("F", bound=Function)
T = TypeVar("T")


def parsed(given: Mapping[str, object], shape: type[T], hint: str) -> T:
    try:
        return msgspec.convert(given, shape, strict=False)
    except msgspec.ValidationError as error:
        raise BadArguments(str(error).replace("`$.", "`"), hint=hint) from error


def _limits_inside(hint: Any) -> Any:
    """Turn `Annotated[int | None, limits]` into `Annotated[int, limits] | None`, the only form that msgspec checks."""
    inner, *notes = get_args(hint) if get_origin(hint) is Annotated else (None,)
    kinds = get_args(inner)
    return Annotated[kinds[0], *notes] | None if kinds[1:] == (NoneType,) else hint


@dataclass
class Delegated:
    """A tool's result that is a `peer` command line, for the agent's own `peer mcp` process to run."""

    arguments: list[str]
    fine: Sequence[int] = (0,)  # the exit statuses that are no failure


Offered = Callable[[Machine], bool]


@dataclass
class Operation:
    name: str
    group: Group
    access: Access
    function: Function
    offered: Offered | None = None  # for a tool that the person has to turn on

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[1:]

    @cached_property
    def arguments(self) -> type[Struct]:
        hints = get_type_hints(self.function, include_extras=True)
        fields = [
            (p.name, _limits_inside(hints[p.name]), msgspec.NODEFAULT if p.default is p.empty else p.default)
            for p in self.parameters
        ]
        return msgspec.defstruct(self.function.__name__, fields, kw_only=True, forbid_unknown_fields=True)

    async def __call__(self, call: Call, given: Mapping[str, object]) -> object:
        """Run with arguments from outside, where a number may come as "5" or 5.0 and a missing value as null."""
        present = {name: value for name, value in given.items() if value is not None}
        arguments = parsed(present, self.arguments, f"See `peer {self.name} --help`.")
        if self.access is Access.READ and (self.group in (Group.RECALL, Group.ANSWERS) or call.face is Face.MCP):
            call.machine.used_in(call.cwd)
        return await self.function(call, **msgspec.structs.asdict(arguments))


_operations: dict[str, Operation] = {}
_tools: dict[str, Operation] = {}


def _registrar(
    table: dict[str, Operation], name: str, group: Group, access: Access, offered: Offered | None = None
) -> Callable[[F], F]:
    def register(function: F) -> F:
        table[name] = Operation(name, group, access, function, offered)
        return function

    return register


def operation(name: str, group: Group, access: Access = Access.WRITE) -> Callable[[F], F]:
    return _registrar(_operations, name, group, access)


def tool(name: str, access: Access = Access.WRITE, *, offered: Offered | None = None) -> Callable[[F], F]:
    """Offer a function over MCP. Agents pay for every definition, so a tool is a terse face on operations."""
    return _registrar(_tools, name, Group.HIDDEN, access, offered)


def operations() -> Mapping[str, Operation]:
    load_all("operations")
    return _operations


def tools() -> Mapping[str, Operation]:
    load_all("tools")
    return _tools
