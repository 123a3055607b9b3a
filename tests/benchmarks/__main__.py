"""`make bench`. Each part runs in a process of its own. docs/performance.md has the method."""

import argparse
import multiprocessing
import os
import platform
from importlib import import_module
from pathlib import Path

PARTS = (
    "polls",
    "later_polls",
    "push",
    "pages",
    "storage",
    "agents",
    "fleet",
    "growth",
    "previews",
    "changes",
    "fit",
    "workloads",
)


def run(part, options):
    import_module(f"tests.benchmarks.{part}").main(options)


def main():
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Any of {', '.join(PARTS)}. Default: all.")
    parser.add_argument(
        "--nodes", type=int, default=5000, help="The large cluster's size. A tenth is run too."
    )
    parser.add_argument("--runs", type=int, default=3, help="Of each poll. The median is shown.")
    parser.add_argument("--clusters", type=int, default=1000)
    parser.add_argument("--trial", action="append", help="Only this one of the fleet's trials.")
    parser.add_argument("--change-seconds", type=int, default=120, help="Between two changes in the fleet.")
    parser.add_argument("--minutes", type=float, default=4, help="For how long to watch the fleet.")
    parser.add_argument("--folder", type=Path, default=Path(".bench"), help="Keeps what is slow to make.")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    options.folder = options.folder.resolve()
    options.folder.mkdir(parents=True, exist_ok=True)
    print(
        f"{os.cpu_count()} cores, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}",
        flush=True,
    )
    for part in options.parts or PARTS:
        process = multiprocessing.Process(target=run, args=(part, options))
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"The {part} benchmark failed.")


if __name__ == "__main__":
    main()
