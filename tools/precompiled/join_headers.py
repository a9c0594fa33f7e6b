"""Prints headers as one text, with each of ours that they include in its place.

Usage: join_headers.py GENERATED_DIRECTORY HEADER...
"""

import re
import sys
from pathlib import Path


def print_header(path: Path, generated: Path, printed: set[Path]) -> None:
    if path in printed:
        return
    printed.add(path)
    print(f'#line 1 "{path}"')
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        include = re.match(r'#include "(.*)"', line)
        places = [Path(include[1]), generated / include[1]] if include else []
        if ours := next(filter(Path.is_file, places), None):
            print_header(ours, generated, printed)
            print(f'#line {number + 1} "{path}"')
        else:
            print(line)


if __name__ == "__main__":
    generated, *headers = map(Path, sys.argv[1:])
    printed: set[Path] = set()
    for header in headers:
        print_header(header, generated, printed)
