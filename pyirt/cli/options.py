"""The options that several commands share."""

import argparse
import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING

import pyirt

if TYPE_CHECKING:
    from concurrent.futures import Executor


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def numbers(kind: Callable[[str], float]) -> Callable[[str], list[float]]:
    def comma_separated(text: str) -> list[float]:
        return [kind(name) for name in names(text)]

    return comma_separated


def add_worker_options(parser: argparse.ArgumentParser, journal: bool = True) -> None:
    add = parser.add_argument_group("long runs").add_argument
    add("--workers", type=int, metavar="N", help="local processes to work in")
    add("--cluster", metavar="ADDRESS", help="work on the Dask cluster with this scheduler")
    if journal:
        add("--journal", metavar="FILE", help="keep finished work here, and resume from it")


def executor_of(
    arguments: argparse.Namespace,
) -> "contextlib.AbstractContextManager[Executor | None]":
    """None unless workers or a cluster were asked for."""
    if arguments.workers is None and arguments.cluster is None:
        return contextlib.nullcontext()
    return pyirt.workers(arguments.workers, arguments.cluster)


def add_file_options(parser: argparse.ArgumentParser, weights: bool = True) -> None:
    group = parser.add_argument_group("reading the file")
    add = group.add_argument
    add("--items", type=names, metavar="A,B,C:F", help="item columns or ranges (default: all)")
    add("--person", metavar="COLUMN", help="column of person ids (default: id, if present)")
    if weights:
        add("--weights", metavar="COLUMN", help="column of sampling weights")
    parser.set_defaults(weights=None)
    add("--long", type=names, metavar="ITEM,RESP", help="a long file's columns, if named otherwise")
    add(
        "--duplicates",
        choices=("error", "first", "last"),
        default="error",
        help="which of two answers to an item counts, in a long file",
    )
    add_code_options(add)


def add_code_options(add: Callable[..., object], has_items: bool = True) -> None:
    by_item = "; Q1:Q20=9 is for those items only, and can be repeated" * has_items
    metavar = "[ITEMS=]" * has_items + "7,9"
    add(
        "--missing",
        action="append",
        default=[],
        metavar=metavar,
        help=f"codes that mean missing{by_item}",
    )
    add("--real", type=names, default=(), metavar="CODES", help="odd codes that are true values")
    add("--encoding", default="utf-8-sig", help="of a text file (default: UTF-8)")
    add("--sheet", metavar="NAME", help="of a workbook that has several, or a table of an R file")
    add(
        "--header", type=int, metavar="LINE", help="of the column names (default: below any titles)"
    )
