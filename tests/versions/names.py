"""Prints as JSON what a program can name in the `aethergraph` that is on the path."""

import argparse
import importlib
import inspect
import json

MODULES = "aethergraph", "aethergraph.pytorch", "aethergraph.ray", "aethergraph.tracing"
COMMANDS = "backup", "convert", "export", "info", "reorder", "stats"


def parameters_of(function):
    """The name, kind and default of each parameter. The default is None if there is none."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # It is not callable, or is built in.
        return []
    return [
        (one.name, one.kind.name, None if one.default is one.empty else repr(one.default))
        for one in parameters
    ]


def is_ours(value):
    return getattr(value, "__module__", "").startswith("aethergraph")


def exported():
    """Yields each public name, and what it stands for."""
    for module in map(importlib.import_module, MODULES):
        own = [name for name, value in vars(module).items() if is_ours(value) and name[0] != "_"]
        for name in getattr(module, "__all__", own):
            yield f"{module.__name__}.{name}", (value := getattr(module, name))
            for base in filter(is_ours, getattr(value, "__mro__", ())):
                for member in vars(base):
                    if member[0] != "_":
                        yield f"{module.__name__}.{name}.{member}", getattr(value, member)


def base_classes(value):
    return [base.__name__ for base in value.__mro__] if issubclass(value, Exception) else []


def flags_of(command):
    """The argument that each flag sets, and each abbreviation that argparse accepts for one."""
    parser = argparse.ArgumentParser()
    importlib.import_module(f"aethergraph.cli.{command}").declare(parser)
    whole = {flag: action.dest for action in parser._actions for flag in action.option_strings}
    prefixes = {flag[:end]: dest for flag, dest in whole.items() for end in range(3, len(flag))}
    unique = [p for p in prefixes if sum(flag.startswith(p) for flag in whole) == 1]
    return {prefix: prefixes[prefix] for prefix in unique} | whole


if __name__ == "__main__":
    names = dict(exported())
    found = {
        "parameters": {name: parameters_of(value) for name, value in names.items()},
        "bases": {name: base_classes(c) for name, c in names.items() if inspect.isclass(c)},
        "flags": {f"{c} {flag}": dest for c in COMMANDS for flag, dest in flags_of(c).items()},
    }
    print(json.dumps(found))
