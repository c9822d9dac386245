#!/usr/bin/env python3
"""Checks that no folders of a crate import each other in a circle, at any depth.

Where a crate has an order of layers, a folder may import only those before it. Give this the root
of a checkout. It prints each fault, and exits with 1 if there is one.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

LAYERS = {
    "model": ["define", "check", "report", "models", "cli"],
    "reference": ["cores", "shells"],
    "conformance": ["harness", "areas", "vectors", "adapter", "verify", "live", "report"],
    "cli": [],
}

ModulePath = tuple[str, ...]


def expand(tree: str) -> Iterator[str]:
    """The paths of a `use` tree: `a::{b, c::{d}}` gives `a::b` and `a::c::d`."""
    while innermost := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        prefix, items = innermost.groups()
        paths = ",".join(prefix + item.strip() for item in items.split(",") if item.strip())
        tree = tree[: innermost.start()] + paths + tree[innermost.end() :]
    for path in tree.split(","):
        yield path.split(" as ")[0].strip()


def paths_in(file: Path) -> Iterator[ModulePath]:
    """Every path that the code of a file imports or spells out."""
    code = re.sub(r"//.*", "", file.read_text(encoding="utf-8"))
    # In an inline module `super` is the file itself, and only unit tests are written so.
    code = code.split("#[cfg(test)]\nmod tests {")[0]
    for tree in re.findall(r"\buse ([^;]+);", code):
        for path in expand(tree):
            yield tuple(path.split("::"))
    for path in re.findall(r"(?<!pub\(in )\b((?:crate|super)(?:::\w+)+)", code):
        yield tuple(path.split("::"))


def imports(source: Path) -> Iterator[tuple[Path, ModulePath]]:
    """Each file of a crate with each module that it imports, as a path from the crate's root."""
    root = source / "lib.rs"
    reexports = {path[-1]: path for path in paths_in(root)} if root.exists() else {}
    for file in sorted(source.rglob("*.rs")):
        module = file.relative_to(source).with_suffix("").parts
        if module[-1] == "mod":
            module = module[:-1]
        for path in paths_in(file):
            if path[0] == "crate" and len(path) > 1:
                yield file, reexports.get(path[1], path[1:2]) + path[2:]
            elif path[0] == "super":
                steps = path.count("super")
                yield file, module[:-steps] + path[steps:]


def faults(source: Path, layers: list[str]) -> Iterator[str]:
    graph: dict[Path, set[Path]] = defaultdict(set)
    for file, target in imports(source):
        parent = source
        for own, other in zip(file.relative_to(source).parent.parts, target, strict=False):
            if own != other:
                if (parent / other).is_dir():
                    graph[parent / own].add(parent / other)
                    if (
                        parent == source
                        and other in layers
                        and own in layers[: layers.index(other)]
                    ):
                        yield f"{file} imports {other}, which is a later layer"
                break
            parent /= own
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        yield "these import each other: " + ", ".join(map(str, error.args[1][1:]))


def main() -> int:
    checkout = Path(sys.argv[1])
    found: set[str] = set()
    for crate, layers in LAYERS.items():
        found.update(faults(checkout / crate / "src", layers))
    for fault in sorted(found):
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
