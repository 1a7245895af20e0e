"""Turning a result into text through its view. Control characters are replaced here, so that no view can forget to."""

import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module

from cli import views
from cli.output import Line, Span, Styled, View, registered_views
from peer.runtime.untrusted import inert


@cache
def load_views() -> Mapping[type, View]:
    """Import every module of `cli.views`, and return the views by the type of result that each prints."""
    for module in pkgutil.walk_packages(views.__path__, f"{views.__name__}."):
        import_module(module.name)
    return registered_views


def as_text(result: object, *, colour: bool = False) -> str:
    view = load_views()[type(result)]
    return "".join(_render_line(line, colour) for line in view(result))


def _render_line(line: Line, colour: bool) -> str:
    spans = [line] if isinstance(line, str | Styled) else line
    return "".join(_render_span(span, colour) for span in spans) + "\n"


def _render_span(span: Span, colour: bool) -> str:
    if isinstance(span, str):
        return inert(span)
    if colour and span.text:
        return f"\x1b[{span.code}m{inert(span.text)}\x1b[0m"
    return inert(span.text)
