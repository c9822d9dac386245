#!/usr/bin/env python3
"""Mutates the transitions of the models, and judges each mutant by the properties alone.

It needs cargo-mutants, and exits with 1 if a mutant survives without a reason in survivors/.
docs/robustness.md has the method and the result.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from schemata import Mutant, mutants_of, weave

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SOURCE = ROOT / "model/src"
FOLDERS = sorted(path.name for path in (SOURCE / "models").iterdir() if path.is_dir())

# A folder whose model is built on another's. That one is compiled beside it, and is not mutated.
BUILT_ON = {"membership": ["intents"]}

SELECTOR = """
pub static MUTANT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);

pub fn mutant() -> u32 {
    MUTANT.load(std::sync::atomic::Ordering::Relaxed)
}
"""

# A step that never returns is stopped after this many seconds, or at this many bytes.
TIMEOUT = 240
MEMORY = 6 << 30


class Crate:
    """A copy of lockstep-model with one folder of models, and the judge as its binary."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.root = ROOT / "target/mutants" / folder
        self.source = self.root / "model/src"
        self.target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target/mutants/target"))
        self.judge = self.root / "judge"

        shutil.rmtree(self.source, ignore_errors=True)
        shutil.copytree(SOURCE, self.source)
        # The manifest names an example, so that must be there although it is not built.
        shutil.copytree(ROOT / "model/examples", self.root / "model/examples", dirs_exist_ok=True)
        shutil.copy(ROOT / "Cargo.lock", self.root)
        shutil.copy(HERE / "judge.rs", self.source)
        workspace = (ROOT / "Cargo.toml").read_text(encoding="utf-8").split("[profile.dev]")[0]
        workspace = re.sub(r"(?m)^(default-)?members = .*", r'\1members = ["model"]', workspace)
        write(self.root / "Cargo.toml", workspace + "[profile.dev]\nopt-level = 2\ndebug = false\n")
        package = (ROOT / "model/Cargo.toml").read_text(encoding="utf-8")
        binary = f'[[bin]]\nname = "judge-{folder}"\npath = "src/judge.rs"\n'
        write(self.root / "model/Cargo.toml", package + binary)

        modules = [folder, *BUILT_ON.get(folder, []), "sources"]
        write(self.source / "models/mod.rs", "".join(f"pub mod {name};\n" for name in modules))
        library = (SOURCE / "lib.rs").read_text(encoding="utf-8")
        own = ", ".join(re.findall(rf"Model::new\((models::{folder}::\w+)\(\)\)", library))
        library = re.sub(r" *Model::new\(models::.*\n", "", library)
        write(self.source / "lib.rs", "#![allow(warnings)]\n" + library + SELECTOR)
        with (self.source / "judge.rs").open("a", encoding="utf-8") as judge:
            judge.write("use lockstep_model::models;\n")
            judge.write(f'fn main() {{ println!("{{}}", judge(&[{own}])); }}\n')

    def build(self, mutants: dict[int, Mutant]) -> None:
        """Takes out of `mutants` those that do not compile."""
        files = {mutant.file for mutant in mutants.values()}
        while True:
            owners = {}
            for file in files:
                copy = self.source / file.relative_to(SOURCE)
                text, owners[copy] = weave(file, mutants)
                write(copy, text)
            errors = self.cargo("check") or self.cargo("build")
            if not errors:
                shutil.copy(self.target / f"debug/judge-{self.folder}", self.judge)
                return
            blamed = {
                owners.get(self.root / file, {}).get(line)
                for _, places in errors
                for file, line in places[:1]
            }
            if not blamed - {None}:
                sys.exit("".join(text for text, _ in errors))
            for number in blamed - {None}:
                assert number is not None
                del mutants[number]

    def cargo(self, command: str) -> list[tuple[str, list[tuple[str, int]]]]:
        """Each error's text, with the files and lines that it points at, the main one first."""
        arguments = [
            "cargo",
            command,
            "-q",
            "--message-format=json",
            "--target-dir",
            str(self.target),
        ]
        ran = subprocess.run(arguments, cwd=self.root, capture_output=True, text=True, check=False)
        errors = []
        for line in ran.stdout.splitlines():
            message = json.loads(line).get("message")
            if message and message["level"] == "error":
                spans = sorted(message["spans"], key=lambda span: not span["is_primary"])
                places = [(span["file_name"], span["line_start"]) for span in spans]
                errors.append((message["rendered"], places))
        if ran.returncode != 0 and not errors:
            sys.exit(ran.stderr)
        return errors

    def run(self, number: int) -> tuple[str, str]:
        """What the judge says of a mutant: one word, and its details. Number 0 is no mutant."""
        command = ["bash", "-c", f'ulimit -d {MEMORY >> 10}; exec "$0" {number}', str(self.judge)]
        environment = os.environ | {"RAYON_NUM_THREADS": "1"}
        try:
            ran = subprocess.run(
                command,
                env=environment,
                capture_output=True,
                text=True,
                timeout=TIMEOUT,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return "unfinished", "the judge did not return"
        if number == 0:
            sys.stderr.write(ran.stderr)
        if ran.returncode != 0:
            return "panics", ""
        word, _, details = ran.stdout.strip().partition(" ")
        return word, details


def write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")


def fate(verdict: tuple[str, str], never_taken: str) -> tuple[str, str]:
    """A mutant on which every property holds still fails `verify`, if it loses a branch."""
    word, details = verdict
    if word != "holds":
        return verdict
    lost = set(details.split()) - set(never_taken.split())
    return ("untaken", " ".join(sorted(lost))) if lost else ("survives", "")


def explained(folder: str) -> set[str]:
    """The mutants of survivors/FOLDER.txt, where a comment above each group gives the reason."""
    file = HERE / f"survivors/{folder}.txt"
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    return {line for line in lines if line and not line.startswith("#")}


def measure(folder: str, arguments: argparse.Namespace) -> bool:
    """Prints the fate of each mutant, and then the totals. Returns whether all are accounted for."""
    crate = Crate(folder)
    record = crate.root / "fates.json"
    earlier = json.loads(record.read_text(encoding="utf-8")) if arguments.again else {}
    listed = [
        mutant
        for mutant in mutants_of(ROOT, folder)
        if re.search(arguments.only, mutant.name) and earlier.get(mutant.name) != "violated"
    ]
    mutants = dict(enumerate(listed, start=1))
    crate.build(mutants)
    word, original = crate.run(0)
    if word != "holds":
        sys.exit(f"{folder} must hold before it is mutated, but the verdict is: {word} {original}")

    totals: Counter[tuple[str, str]] = Counter()
    fates: dict[str, str] = {}
    unexplained = 0
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for mutant, verdict in zip(mutants.values(), pool.map(crate.run, mutants), strict=True):
            word, details = fate(verdict, original)
            if word == "survives" and mutant.name not in explained(folder):
                word = "UNEXPLAINED"
                unexplained += 1
            print(f"{word:11} {details:28} {mutant.line:3} {mutant.name}", flush=True)
            totals[mutant.family, word] += 1
            # Two mutants can have one name, and the one that got further decides.
            if fates.get(mutant.name, "violated") == "violated":
                fates[mutant.name] = word
    write(record, json.dumps(earlier | fates))

    for family in sorted({mutant.family for mutant in mutants.values()}):
        counts = [f"{count} {word}" for (of, word), count in totals.most_common() if of == family]
        unbuilt = sum(m.family == family for m in listed) - sum(
            m.family == family for m in mutants.values()
        )
        print(f"== {folder}, {family}: {', '.join(counts)}; {unbuilt} do not compile", flush=True)
    return unexplained == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", metavar="FOLDER", help=", ".join(FOLDERS))
    parser.add_argument("--only", default="", metavar="REGEX", help="the mutants of these names")
    parser.add_argument("--again", action="store_true", help="skip those that broke a property")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="mutants to judge at once")
    arguments = parser.parse_args()
    if unknown := set(arguments.folders) - set(FOLDERS):
        parser.error(f"unknown folder {min(unknown)}; choose from: {', '.join(FOLDERS)}")
    if shutil.which("cargo-mutants") is None:
        parser.error("run `cargo install cargo-mutants --locked` first")
    results = [measure(folder, arguments) for folder in arguments.folders or FOLDERS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
