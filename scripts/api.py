"""Write docs/api.md from the public names and their docstrings. A test keeps the two in step."""

import inspect
import re
import typing
from functools import cached_property
from pathlib import Path

import pyirt
import r_bridge
import validation

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
HEAD = """# API reference

Made from the docstrings by `python scripts/api.py`. `help()` gives each in full, and the guides
explain them. Calls of `r_bridge` that pyirt also has take the same arguments, and are listed once.
"""
# Other modules use these, but users need not, and they may change.
INTERNAL = {"holding", "of", "unchecked", "with_codes", "with_usual_codes", "native_model"}
INTERNAL |= {"main_table", "table_rows", "named", "of_items"}
PROPERTIES = (property, cached_property)


def summary(thing):
    return " ".join((inspect.getdoc(thing) or "").partition("\n\n")[0].split()).replace("``", "`")


def arguments(function):
    """Without types, and with the keywords that `**options` stands for."""
    shown, is_keyword = [], False
    for each in inspect.signature(function).parameters.values():
        if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) and not is_keyword:
            shown.append("*")
        is_keyword |= each.kind >= each.VAR_POSITIONAL
        if typing.get_origin(each.annotation) is typing.Unpack:
            shown += [f"{name}=…" for name in typing.get_args(each.annotation)[0].__annotations__]
        elif each.name != "self":
            shown.append(str(each.replace(annotation=each.empty)))
    return re.sub(r"<function .*?>", "…", ", ".join(shown).replace("*, **", "**"))


def members(kind, listed):
    """Those with a docstring that no class before it has shown."""
    for name in sorted(dir(kind)):
        member = inspect.getattr_static(kind, name, None)
        is_hidden = name.startswith("_") or name in INTERNAL or id(member) in listed
        function, is_value = getattr(member, "__func__", member), isinstance(member, PROPERTIES)
        if not is_hidden and (is_value or inspect.isfunction(function)) and function.__doc__:
            listed.add(id(member))
            call = "" if is_value else f"({arguments(getattr(kind, name))})"
            yield f"  - `.{name}{call}`: {summary(function)}"


def entries(package, listed):
    things = {name: getattr(package, name) for name in package.__all__}
    for name, thing in sorted(things.items(), key=lambda pair: pair[0].lower()):
        if inspect.isfunction(thing) and not (package is r_bridge and hasattr(pyirt, name)):
            yield f"- `{name}({arguments(thing)})`: {summary(thing)}"
    kinds = {name: thing for name, thing in things.items() if inspect.isclass(thing)}
    for name, kind in sorted(kinds.items(), key=lambda pair: (len(pair[1].__mro__), pair[0])):
        parents = [other for other, base in kinds.items() if base in kind.__bases__]
        yield f"- **{name}**{''.join(f', a kind of {each}' for each in parents)}: {summary(kind)}"
        if not issubclass(kind, BaseException | str) and name != "Backend":
            yield from members(kind, listed)


def page():
    listed = set()
    parts = (
        f"\n## {package.__name__}\n\n" + "\n".join(entries(package, listed)) + "\n"
        for package in (pyirt, r_bridge, validation)
    )
    return HEAD + "".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
