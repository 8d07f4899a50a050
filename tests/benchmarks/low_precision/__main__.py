"""Runs Ingot's narrow and quantised forms beside their peers', and prints ratios."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from ..avx2_only import limit_contenders
from ..commands import ROOT, build_ingot
from ..machine import describe_machine
from .bench import Bench
from .decoder_tables import print_quality, print_speed
from .encoder_table import print_encoder
from .jobs import DECODER_FORMS, ENCODER_FORMS, ENCODERS, WINDOW, WINDOWS
from .memory_table import print_memory

SECTIONS = ("speed", "quality", *ENCODERS, "memory")
FORMS = tuple(dict.fromkeys(DECODER_FORMS + ENCODER_FORMS))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="low_precision", description=__doc__)
    add, most_tokens = parser.add_argument, WINDOWS * WINDOW
    add("sections", nargs="*", choices=SECTIONS, help="default: all")
    add("--forms", nargs="+", choices=FORMS, default=FORMS, help="capitals are llama.cpp's")
    add("--quantize-except", action="append", default=[], metavar="PATTERN", help="for Ingot")
    add("--tokens", type=int, default=most_tokens, help="how many to measure quality on")
    add("--threads", type=int, default=2)
    add("--rounds", type=int, default=7)
    add("--avx2", action="store_true", help="hide AVX-512 from every contender")
    add("--keep", type=Path, help="keep the peers' files here, and reuse them")
    add("--reuse", action="store_true", help="reuse Ingot's programs in --keep too")
    arguments = parser.parse_args()
    if not 1 <= arguments.tokens <= most_tokens:
        parser.error(f"--tokens must be in 1..{most_tokens}")
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    if arguments.reuse and not arguments.keep:
        parser.error("--reuse needs --keep")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    os.chdir(ROOT)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if arguments.avx2:
        limit_contenders()
    build_ingot()
    print(describe_machine(arguments.threads, arguments.avx2), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            root=(arguments.keep or Path(scratch)).resolve(),
            forms=arguments.forms,
            threads=arguments.threads,
            rounds=arguments.rounds,
            avx2=arguments.avx2,
            reuse=arguments.reuse,
            unquantized=arguments.quantize_except,
        )
        for section in arguments.sections or SECTIONS:
            if section == "speed":
                print_speed(bench)
            elif section == "quality":
                print_quality(bench, arguments.tokens)
            elif section == "memory":
                print_memory(bench)
            else:
                print_encoder(bench, section)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
