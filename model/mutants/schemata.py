"""Puts every mutant of a Rust file into one copy of it, so that one build serves them all.

Each function gets a mutated copy of its body for each of its mutants, and runs the copy whose
number `crate::mutant()` returns.
"""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# These files hold what judges the transitions, shows them, or makes deliberate mistakes.
NOT_TRANSITIONS = re.compile(
    r"/(properties|history|observer|oracle|picture|events|designs|scenarios|bounds|mistakes"
    r"|symmetry|reduction)(\.rs$|/)"
)
NOT_TRANSITION_FUNCTIONS = re.compile(
    r"\b(fmt|view|place|canonicalize|prioritize|has_room|members|set_switches)$"
)

# A statement of one line that does more than bind a name or narrate.
STATEMENT = re.compile(r"^ +(?!let |use |const |return \S|.*\.tell\()([\w*].*;)$", re.MULTILINE)


@dataclass(frozen=True)
class Mutant:
    """One change to one function. Spans are offsets into the file's text."""

    family: str
    file: Path
    function: str
    body: tuple[int, int]
    returns_iterator: bool
    span: tuple[int, int]
    replacement: str
    line: int
    # It does not change when other lines move, so a list of survivors can use it.
    name: str


def mutants_of(root: Path, folder: str) -> list[Mutant]:
    """The mutants that cargo-mutants lists for the transitions, and each deletion of a statement."""
    command = ["cargo", "mutants", "--no-config", "--list", "--json", "-p", "lockstep-model"]
    command += ["--file", f"model/src/models/{folder}/**"]
    listed = subprocess.run(command, cwd=root, check=True, stdout=subprocess.PIPE, text=True)
    mutants = []
    for entry in json.loads(listed.stdout):
        function = entry["function"]
        if NOT_TRANSITIONS.search(entry["file"]) or function is None:
            continue
        if NOT_TRANSITION_FUNCTIONS.search(function["function_name"]):
            continue
        # An iterator of leaked values has another item type than the function's other copies.
        if "iter::once(" in entry["replacement"] and "Box::leak" in entry["replacement"]:
            continue
        file = root / entry["file"]
        text = file.read_text(encoding="utf-8")
        start, end = (offset(text, **entry["span"][side]) for side in ("start", "end"))
        whole = [offset(text, **function["span"][side]) for side in ("start", "end")]
        change = f"body -> {entry['replacement']}"
        if entry["genre"] != "FnValue":
            line_start = text.rfind("\n", 0, start) + 1
            line_end = text.index("\n", start)
            marked = f"[{' '.join(text[start:end].split())} -> {entry['replacement']}]"
            change = (text[line_start:start] + marked + text[end:line_end]).strip()
        name = function["function_name"].split("::")[-1]
        mutants.append(
            Mutant(
                family="cargo-mutants",
                file=file,
                function=name,
                body=(text.index("{\n", text.index("fn " + name, whole[0])), whole[1]),
                returns_iterator=function["return_type"].startswith("-> impl Iterator"),
                span=(start, end),
                replacement=entry["replacement"],
                line=entry["span"]["start"]["line"],
                name=f"{file.name} {name}: {change}",
            )
        )
    functions = {(mutant.file, mutant.body): mutant for mutant in mutants}
    for function in functions.values():
        mutants.extend(deletions(function))
    return [mutant for mutant in mutants if not is_in_mistake(mutant)]


def offset(text: str, line: int, column: int) -> int:
    return sum(len(earlier) + 1 for earlier in text.split("\n")[: line - 1]) + column - 1


def deletions(sibling: Mutant) -> Iterator[Mutant]:
    """cargo-mutants never leaves out a step of a rule, which is what people do most."""
    text = sibling.file.read_text(encoding="utf-8")
    for statement in STATEMENT.finditer(text, *sibling.body):
        yield Mutant(
            family="deletions",
            file=sibling.file,
            function=sibling.function,
            body=sibling.body,
            returns_iterator=sibling.returns_iterator,
            span=statement.span(1),
            replacement="",
            line=text.count("\n", 0, statement.start(1)) + 1,
            name=f"{sibling.file.name} {sibling.function}: without {statement[1]}",
        )


def is_in_mistake(mutant: Mutant) -> bool:
    """Whether no sound design runs it: it lies in a block that begins with `// Mistake`, or in that
    block's condition, behind the switch."""
    text = mutant.file.read_text(encoding="utf-8")
    blocks = list(re.finditer(r"^( +)// Mistake.*\n(\1.*\n|\n)*", text, re.MULTILINE))
    if mutant.replacement != "||":
        blocks.extend(re.finditer(r"(?<=\(\) && ).*\n(?= +// Mistake)", text))
    return any(block.start() <= mutant.span[0] < block.end() for block in blocks)


def weave(file: Path, mutants: dict[int, Mutant]) -> tuple[str, dict[int, int]]:
    """The file's text with its mutants in it, and the mutant that each added line belongs to."""
    text = file.read_text(encoding="utf-8")
    by_body = defaultdict(list)
    for number, mutant in mutants.items():
        if mutant.file == file:
            by_body[mutant.body].append(number)

    woven = ""
    owners = {}
    done = 0
    for (start, end), numbers in sorted(by_body.items()):
        # The copies of a body must have one type, and no two closures do.
        is_iterator = mutants[numbers[0]].returns_iterator
        unify = "Vec::from_iter({}).into_iter()" if is_iterator else "{}"
        woven += text[done:start] + "{\nmatch crate::mutant() {\n"
        for number in numbers:
            (cut, resume), replacement = mutants[number].span, mutants[number].replacement
            arm = f"{number} => {unify.format(text[start:cut] + replacement + text[resume:end])},\n"
            first = woven.count("\n") + 1
            owners.update({first + line: number for line in range(arm.count("\n"))})
            woven += arm
        woven += f"_ => {unify.format(text[start:end])},\n}}\n}}"
        done = end
    return woven + text[done:], owners
