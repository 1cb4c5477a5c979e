"""The entry point. Each sub-command is a module that the `pyirt.commands` entry points name.

Such a module has a docstring for the help, `add_arguments(parser)` and `run(arguments)`, which
returns the exit status. It imports anything heavy inside `run`.
"""

import argparse
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import entry_points

import pyirt
from pyirt.errors import PyirtError

BAD_INPUT = 2
_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pyirt",
        description="Item response models and test norms, cross-checked against R.",
        epilog="Exit status: 0 success, 1 a validation disagrees, 2 bad input or usage.",
    )
    parser.add_argument("--version", action="version", version=pyirt.BACKEND)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for entry in sorted(entry_points(group="pyirt.commands"), key=lambda entry: entry.name):
        module = entry.load()
        summary, _, examples = (module.__doc__ or "").partition("\n\n")
        command = commands.add_parser(
            entry.name,
            help=summary,
            description=summary,
            epilog=examples,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _in_flags(message: object, arguments: argparse.Namespace) -> str:
    """The library's remedy missing=[9] is --missing 9 here."""

    def as_flag(match: re.Match[str]) -> str:
        name = {"survey_weights": "weights"}.get(match[1], match[1])
        if name == "file" or name not in arguments:
            return match[0]
        value = re.sub(r"[\[\]' ]|^True$", "", match[2] or "")
        joint = "=" if value.startswith("-") else " " * bool(value)
        return f"--{name.replace('_', '-')}{joint}{value}"

    return re.sub(
        r"(?<![\w(.'-])([a-z_]+)=(\[[^]]*\]|'[^']*'|[\w-]+(?:\.\d+)?)?", as_flag, str(message)
    )


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)

    def tell(message: object, *_: object, **__: object) -> None:
        print(f"pyirt: {_in_flags(message, arguments)}", file=sys.stderr)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = tell
        try:
            return int(arguments.run(arguments))
        except PyirtError as error:
            tell(error)
            return BAD_INPUT
        except KeyboardInterrupt:
            return _INTERRUPTED
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0


def script() -> int:
    """`main` in a process of its own. Seeking garbage among modules takes 15% of a short one."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        return main()
    finally:
        gc.freeze()
