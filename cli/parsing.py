"""From a command line to an operation and its arguments. Parsers are made from the operations' signatures."""

from difflib import get_close_matches
from functools import cache
from inspect import Parameter
from typing import Any, NamedTuple

from msgspec import inspect as shapes

from cli.failure import Help
from cli.flags import LITERAL, Parser
from crdt.errors import BadArguments
from peer.api.operation import Group, Operation, operations

BARE, FALLBACK = "today", "search"


class Invocation(NamedTuple):
    operation: Operation
    arguments: dict[str, Any]
    json: bool
    piped: list[str]  # the arguments whose text comes from standard input


class _Field(NamedTuple):
    shape: shapes.Type
    description: str
    words: str  # "query" or "text" when it takes all the remaining words


def _field(shape: shapes.Type, description: str = "", words: str = "") -> _Field:
    if isinstance(shape, shapes.Metadata):
        description = description or (shape.extra_json_schema or {}).get("description", "")
        return _field(shape.type, description, words or (shape.extra or {}).get("words", ""))
    if isinstance(shape, shapes.UnionType):
        return _field(next(one for one in shape.types if not isinstance(one, shapes.NoneType)), description, words)
    return _Field(shape, description, words)


@cache
def _fields(name: str) -> dict[str, _Field]:
    struct = shapes.type_info(operations()[name].arguments)
    assert isinstance(struct, shapes.StructType)
    return {field.name: _field(field.type) for field in struct.fields}


def flag(parameter: Parameter) -> str:
    return "--" + parameter.name.rstrip("_").replace("_", "-")


def subcommands(name: str) -> dict[str, Operation]:
    found = operations().items()
    return {key.removeprefix(f"{name} "): one for key, one in found if key.startswith(f"{name} ") and one.group}


@cache
def parser_of(name: str) -> Parser:
    operation = operations()[name]
    listed = [f"  {key:12}{one.description.splitlines()[0]}" for key, one in subcommands(name).items()]
    parser = Parser(name, operation.description, "\n".join(["subcommands:", *listed]) if listed else None)
    for parameter in operation.parameters:
        shape, description, words = _fields(name)[parameter.name]
        required, many = parameter.default is Parameter.empty, isinstance(shape, shapes.CollectionType)
        if not required and parameter.default:
            description += f" (default: {parameter.default})"
        options: dict[str, Any] = {"help": description.strip().replace("%", "%%"), "default": None}
        options["metavar"] = parameter.name.rstrip("_").upper()
        if isinstance(shape, shapes.LiteralType):
            options |= {"choices": shape.values, "metavar": "|".join(map(str, shape.values))}
        if parameter.kind is not Parameter.KEYWORD_ONLY:
            count = ("+" if required else "*") if many or words else None if required else "?"
            parser.add_argument(parameter.name, nargs=count, **options)
        elif isinstance(shape, shapes.BoolType):
            parser.add_argument(flag(parameter), dest=parameter.name, action="store_true", help=options["help"])
        else:
            action = "append" if many else "store"
            parser.add_argument(flag(parameter), dest=parameter.name, action=action, required=required, **options)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    # Kept, because argparse would format it again for every call that mixes flags and words.
    parser.usage = parser.format_usage().removeprefix("usage: ").rstrip().replace("%", "%%")
    return parser


def _choose(words: list[str]) -> tuple[Operation, list[str]]:
    table = operations()
    if words in ([], ["--json"]):
        return table.get(BARE) or table["status"], words
    for length in 2, 1:
        if " " not in words[0] and (name := " ".join(words[:length])) in table:
            return table[name], words[length:]
    if choices := [key for key, one in subcommands(words[0]).items() if one.group is not Group.HIDDEN]:
        if len(words) == 1 or words[1].startswith("-"):
            raise Help(f"usage: peer {words[0]} {'|'.join(choices)} ...\n")
        raise BadArguments(f"`peer {words[0]}` has no subcommand {words[1]!r}.", hint=f"Try {', '.join(choices)}.")
    return table[FALLBACK], words


def _protected(words: list[str], operation: Operation, is_query: bool) -> list[str]:
    """Mark as text all that follows `--`, and in a query whatever is neither a flag nor a misspelt one."""
    end = words.index("--") if "--" in words else len(words)
    flags = ["--json", "--help", "-h", *(flag(p) for p in operation.parameters if p.kind is p.KEYWORD_ONLY)]

    def is_text(word: str) -> bool:
        return is_query and word.startswith("-") and not get_close_matches(word.partition("=")[0], flags, 1, 0.87)

    return [LITERAL * is_text(word) + word for word in words[:end]] + [LITERAL + word for word in words[end + 1 :]]


def parse(words: list[str]) -> Invocation:
    operation, rest = _choose(words)
    fields = _fields(operation.name)
    rest = _protected(rest, operation, any(field.words == "query" for field in fields.values()))
    parsed = vars(parser_of(operation.name).parse_intermixed_args(rest))
    as_json = parsed.pop("json")
    piped = [name for name, value in parsed.items() if fields[name].words == "text" and value in ("-", ["-"])]
    arguments = {}
    for name, value in parsed.items():
        if isinstance(value, list):
            value = [word.removeprefix(LITERAL) for word in value]
            value = (" ".join(value) if fields[name].words else value) if value else None
        arguments[name] = value.removeprefix(LITERAL) if isinstance(value, str) else value
    return Invocation(operation, arguments, as_json, piped)
