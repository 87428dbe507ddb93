"""The `itok` command."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

import itok_ros
from itok_ros.cli import commands
from itok_ros.errors import ItokError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="itok", description=itok_ros.__doc__)
    parser.add_argument("--version", action="version", version=itok_ros.__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{found.name}")
        subparser = subparsers.add_parser(
            found.name, help=command.__doc__, description=command.__doc__
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    try:
        arguments = build_parser().parse_args(argv)
        arguments.run(arguments)
    except (ItokError, OSError) as error:
        print(f"itok: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
