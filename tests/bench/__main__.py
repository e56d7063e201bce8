"""Measures slabd beside its peers. Each row's two sides come from the same run, interleaved."""

import argparse
import os
import platform
import re
import sys
from pathlib import Path

from tests.bench import page
from tests.bench.measures import MEASURES
from tests.bench.report import HEADING, Settings
from tests.support.ingest import MPIRUN_VARIABLES


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help="default: all")
    parser.add_argument("--list", action="store_true", help="name the measures")
    parser.add_argument("--repeats", type=positive, default=5, help="default: %(default)s")
    parser.add_argument("--seconds", type=positive, default=2, help="of each run of wrk")
    parser.add_argument(
        "--update-docs", action="store_true", help="write the figures into the page on performance"
    )
    arguments = parser.parse_args()
    for name in arguments.measures:
        if name not in MEASURES:
            parser.error(f"no measure is named {name!r}; choose from {', '.join(MEASURES)}")
    return arguments


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{model[1] if model else platform.machine()}, {cores} cores shared with the clients"


def main():
    arguments = parse_arguments()
    if arguments.list:
        for name, module in MEASURES.items():
            print(f"{name:16}{module.__doc__.splitlines()[0]}")
        return
    sys.stdout.reconfigure(line_buffering=True)
    os.environ |= MPIRUN_VARIABLES
    settings = Settings(arguments.repeats, arguments.seconds)
    print(describe_machine())
    print(f"Medians of {settings.repeats} runs; ± is half their range.\n\n{HEADING}")
    for name in arguments.measures or MEASURES:
        rows = []
        for row in MEASURES[name].measure(settings):
            print(row)
            rows.append(row)
        if arguments.update_docs:
            command = (
                f"./run bench {name} --repeats {settings.repeats} --seconds {settings.seconds}"
            )
            page.update(name, rows, f"`{command}` on {describe_machine()}.")


if __name__ == "__main__":
    main()
