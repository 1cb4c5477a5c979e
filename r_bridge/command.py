"""Install a private R, or show which R the bridge can use.

examples:
  pyirt r install                 R with mirt, psychotools, cNORM, lme4 and WeMix
  pyirt r install --mirt 1.46.1   a second environment, named mirt-1.46.1
  pyirt r status
"""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    add = actions.add_parser(
        "install", help="install R and the packages, without root"
    ).add_argument
    add("--mirt", metavar="VERSION", help="this version of mirt, in an environment of its own")
    add("--name", help="the environment's name (default: default, or mirt-VERSION)")
    add("--cran", metavar="URL", default=True, help="the CRAN mirror (default: R's own choice)")
    add("--no-cran", dest="cran", action="store_false", help="install from conda-forge only")
    actions.add_parser("status", help="list the environments and their versions")


def _print_status() -> None:
    from r_bridge import environments
    from r_bridge.errors import RError
    from r_bridge.routing import session_of

    found = environments.found()
    for environment in found:
        print(f"{environment.name} ({environment.prefix or environment.python})")
        try:
            versions = session_of(environment).versions
        except RError as error:
            print(f"  does not start. {error}")
            continue
        for name in ("R", "rpy2", *environments.PACKAGES):
            print(f"  {name:<12} {versions.get(name, 'not installed')}")
    if not found:
        print("No R environment was found. `pyirt r install` makes one.")
    if environments.has_own_r() and all(environment.prefix for environment in found):
        print("You have an R of your own. To use it, run `pip install rpy2`.")


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "install":
        from r_bridge.installer import install

        install(
            arguments.mirt,
            arguments.name,
            arguments.cran,
            lambda text: print(text, file=sys.stderr),
        )
    _print_status()
    return 0
