#!/usr/bin/env python3
"""Builds the targets into $OUT with $CC, $CFLAGS, $CXX, $CXXFLAGS and $LIB_FUZZING_ENGINE, as OSS-Fuzz and
ClusterFuzzLite expect, each with its seed corpus, options and dictionary."""

import os
import shlex
import shutil
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cli
from manifest import Manifest, Target, Unit
from processes import output_of


def words(variable: str) -> list[str]:
    if variable not in os.environ:
        raise cli.Error(f"${variable} is not set")
    return shlex.split(os.environ[variable])


def compile_command(unit: Unit) -> tuple[str, ...]:
    # $CFLAGS come last, so that their optimisation level and sanitizer hold.
    return (*words("CC"), *unit.flags, *words("CFLAGS"), "-c", unit.source)


def package(target: Target, manifest: Manifest, binary: Path) -> None:
    binary.with_suffix(".options").write_text(f"[libfuzzer]\nmax_len = {target.max_input_bytes}\n")
    if target.dictionary:
        shutil.copyfile(target.dictionary, binary.with_suffix(".dict"))
    if seeds := manifest.seeds(target):
        with zipfile.ZipFile(f"{binary}_seed_corpus.zip", "w", strict_timestamps=False) as archive:
            for seed in seeds:
                archive.write(seed, seed.name)


def main() -> int:
    manifest = Manifest(cli.new_parser("oss_fuzz", __doc__).parse_args().manifest)
    if not os.environ.get("OUT"):
        raise cli.Error("$OUT is not set")
    out = cli.user_path(os.environ["OUT"])
    out.mkdir(parents=True, exist_ok=True)
    # There, a target on the process's own malloc would test the sanitizer's.
    targets = [target for target in manifest.targets() if target.sanitizers]
    linker, engine = [*words("CXX"), *words("CXXFLAGS")], words("LIB_FUZZING_ENGINE")
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(os.cpu_count()) as pool:
        root = Path(name)
        manifest.copy_to(root, manifest.sources())
        commands = {compile_command(unit) for target in targets for unit in target.units}
        objects = {command: f"{index}.o" for index, command in enumerate(commands)}
        list(pool.map(lambda command: output_of([*command, "-o", objects[command]], root), commands))
        for target in targets:
            binary = out / f"{target.name}_fuzzer"
            inputs = [objects[compile_command(unit)] for unit in target.units]
            output_of([*linker, *inputs, *engine, *target.linkopts, "-o", binary], root)
            package(target, manifest, binary)
            print(binary)
    return 0


if __name__ == "__main__":
    cli.run_main(main)
