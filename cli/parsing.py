"""From a command line to an operation and its arguments. Parsers are made from the operations' signatures."""

from difflib import get_close_matches
from functools import cache
from inspect import Parameter
from typing import Any, NamedTuple

from msgspec import inspect as types

from cli.failure import Help
from cli.flags import LITERAL, Parser
from crdt.errors import BadArguments
from peer.runtime.operation import Group, Operation, operations

DEFAULT_COMMAND = "today"  # for `peer` alone
FALLBACK_COMMAND = "search"  # for words that name no command
MISSPELLING_SIMILARITY = 0.87


class Invocation(NamedTuple):
    operation: Operation
    arguments: dict[str, Any]
    json: bool
    from_stdin: list[str]  # the arguments whose text is still to be read from standard input


class _Field(NamedTuple):
    type: types.Type
    description: str
    words: str  # "query" or "text" when it takes all the remaining words


def parse(words: list[str]) -> Invocation:
    """Return the operation that a command line names, with its arguments. Raise `Help` if it asks for that."""
    operation, rest = _find_operation(words)
    fields = _fields(operation.name)
    values = vars(parser_of(operation.name).parse_intermixed_args(_mark_literals(rest, operation)))
    wants_json = values.pop("json")
    from_stdin = [name for name, value in values.items() if fields[name].words == "text" and value in ("-", ["-"])]
    arguments = {name: _argument(value, fields[name]) for name, value in values.items()}
    return Invocation(operation, arguments, wants_json, from_stdin)


def _find_operation(words: list[str]) -> tuple[Operation, list[str]]:
    """Return the operation that the first words name, and the words after its name."""
    by_name = operations()
    if words in ([], ["--json"]):
        return by_name[DEFAULT_COMMAND], words
    if " " not in words[0]:
        for length in 2, 1:
            name = " ".join(words[:length])
            if name in by_name:
                return by_name[name], words[length:]
    if choices := _subcommands(words[0]):
        if len(words) == 1 or words[1].startswith("-"):
            raise Help(f"usage: peer {words[0]} {'|'.join(choices)} ...\n")
        raise BadArguments(f"`peer {words[0]}` has no subcommand {words[1]!r}.", hint=f"Try {', '.join(choices)}.")
    return by_name[FALLBACK_COMMAND], words


def _subcommands(parent: str) -> dict[str, Operation]:
    """Return a command's visible subcommands, by their last word."""
    prefix = f"{parent} "
    return {
        name.removeprefix(prefix): operation
        for name, operation in operations().items()
        if name.startswith(prefix) and operation.group is not Group.HIDDEN
    }


def _mark_literals(words: list[str], operation: Operation) -> list[str]:
    """Mark the words that argparse must not read as flags.

    Those are all that follow `--`, and in a query any that is neither one of the flags nor a misspelling of one.
    """
    takes_query = any(field.words == "query" for field in _fields(operation.name).values())
    flags = ["--json", "--help", "-h"]
    flags += [_flag(parameter) for parameter in operation.parameters if parameter.kind is Parameter.KEYWORD_ONLY]

    def marked(word: str) -> str:
        if not (takes_query and word.startswith("-")):
            return word
        resembles_flag = get_close_matches(word.partition("=")[0], flags, n=1, cutoff=MISSPELLING_SIMILARITY)
        return word if resembles_flag else LITERAL + word

    end = words.index("--") if "--" in words else len(words)
    return [marked(word) for word in words[:end]] + [LITERAL + word for word in words[end + 1 :]]


def _argument(value: object, field: _Field) -> object:
    """Turn what argparse has parsed into an operation's argument. None stands for one that was not given."""
    if isinstance(value, str):
        return value.removeprefix(LITERAL)
    if not isinstance(value, list):
        return value
    if not value:
        return None
    words = [word.removeprefix(LITERAL) for word in value]
    return " ".join(words) if field.words else words


@cache
def parser_of(name: str) -> Parser:
    """Build the parser of an operation."""
    operation = operations()[name]
    rows = [f"  {word:12}{subcommand.summary}" for word, subcommand in _subcommands(name).items()]
    epilog = "\n".join(["subcommands:", *rows]) if rows else None
    parser = Parser(name, operation.description, epilog)
    for parameter in operation.parameters:
        _add_parameter(parser, parameter, _fields(name)[parameter.name])
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    # Kept, because argparse would format it again for every call that mixes flags and words.
    parser.usage = parser.format_usage().removeprefix("usage: ").rstrip().replace("%", "%%")
    return parser


def _add_parameter(parser: Parser, parameter: Parameter, field: _Field) -> None:
    required = parameter.default is Parameter.empty
    is_collection = isinstance(field.type, types.CollectionType)
    description = field.description
    if not required and parameter.default:
        description += f" (default: {parameter.default})"
    description = description.strip().replace("%", "%%")
    options: dict[str, Any] = {"help": description, "default": None, "metavar": parameter.name.rstrip("_").upper()}
    if isinstance(field.type, types.LiteralType):
        options |= {"choices": field.type.values, "metavar": "|".join(map(str, field.type.values))}

    if parameter.kind is not Parameter.KEYWORD_ONLY:
        if is_collection or field.words:
            options["nargs"] = "+" if required else "*"
        elif not required:
            options["nargs"] = "?"
        parser.add_argument(parameter.name, **options)
    elif isinstance(field.type, types.BoolType):
        parser.add_argument(_flag(parameter), dest=parameter.name, action="store_true", help=description)
    else:
        action = "append" if is_collection else "store"
        parser.add_argument(_flag(parameter), dest=parameter.name, action=action, required=required, **options)


def _flag(parameter: Parameter) -> str:
    return "--" + parameter.name.rstrip("_").replace("_", "-")


@cache
def _fields(name: str) -> dict[str, _Field]:
    """Describe each parameter of an operation."""
    struct = types.type_info(operations()[name].arguments)
    assert isinstance(struct, types.StructType)
    return {field.name: _unwrap(field.type) for field in struct.fields}


def _unwrap(info: types.Type, description: str = "", words: str = "") -> _Field:
    """Find the plain type inside `Annotated` and `| None`. Of several descriptions, the outermost counts."""
    if isinstance(info, types.Metadata):
        description = description or (info.extra_json_schema or {}).get("description", "")
        words = words or (info.extra or {}).get("words", "")
        return _unwrap(info.type, description, words)
    if isinstance(info, types.UnionType):
        inner = next(member for member in info.types if not isinstance(member, types.NoneType))
        return _unwrap(inner, description, words)
    return _Field(info, description, words)
