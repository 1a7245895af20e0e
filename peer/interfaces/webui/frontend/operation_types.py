"""Prints every operation's arguments and result as TypeScript, so that `tsc` checks the page against the peer."""

import json
from typing import get_args, get_type_hints

from msgspec import inspect

from peer.runtime.operation import operations

PLAIN = {
    inspect.StrType: "string",
    inspect.DateTimeType: "string",
    inspect.DateType: "string",
    inspect.IntType: "number",
    inspect.FloatType: "number",
    inspect.BoolType: "boolean",
    inspect.NoneType: "null",
}


def typescript(shape: inspect.Type) -> str:
    match shape:
        case inspect.Metadata():
            return typescript(shape.type)
        case inspect.StructType():
            return members(shape, shape.cls.__struct_config__.omit_defaults)
        case inspect.UnionType():
            return " | ".join(map(typescript, shape.types))
        case inspect.CollectionType():
            return f"({typescript(shape.item_type)})[]"
        case inspect.TupleType():
            return f"[{', '.join(map(typescript, shape.item_types))}]"
        case inspect.DictType():
            return f"Record<string, {typescript(shape.value_type)}>"
        case inspect.LiteralType():
            return " | ".join(map(json.dumps, shape.values))
    return PLAIN.get(type(shape), "unknown")


def members(shape: inspect.StructType, optional: bool) -> str:
    fields = (
        f"{one.encode_name}{'?' * (optional and not one.required)}: {typescript(one.type)}" for one in shape.fields
    )
    return f"{{ {'; '.join(fields)} }}"


if __name__ == "__main__":
    print("export interface Operations {")
    for name, operation in sorted(operations().items()):
        returned = get_type_hints(operation.function)["return"]
        result = " | ".join(typescript(inspect.type_info(one)) for one in get_args(returned) or [returned])
        arguments = inspect.type_info(operation.arguments)
        assert isinstance(arguments, inspect.StructType)
        print(f'  "{name}": {{ given: {members(arguments, True)}; result: {result} }};')
    print("}")
