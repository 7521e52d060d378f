"""`make fuzz`: runs each target in a process of its own, and fails if any finds a fault."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from benchmarks.fuzz.targets import TARGETS

KEPT = Path(".venv/fuzz-corpus")
"""Each target's corpus, which grows from run to run, and the inputs that failed."""


def fuzz(name, mode, seconds):
    folder = KEPT / f"{name}-{mode}"
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(TARGETS[name].seeds):
        place = bytes([number * 7 % 256, 2]) if mode == "stretched" else b""
        (corpus / f"seed-{number}").write_bytes(place + seed.encode())
    words = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in TARGETS[name].words)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in words))
    options = {
        "max_total_time": seconds,
        "timeout": 10,
        "rss_limit_mb": 1024,
        "max_len": 600,
        "print_final_stats": 1,
        "dict": folder / "words",
        "artifact_prefix": f"{folder}/",
    }
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.fuzz.worker", name, mode, corpus]
        + [f"-{option}={value}" for option, value in options.items()],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    counts = re.findall(r"number_of_executed_units: (\d+)", done.stdout)
    passed = done.returncode == 0 and bool(counts)
    print(f"{name}, {mode}: {int(counts[-1]) if counts else 0:,} inputs,", end=" ")
    print("no fault" if passed else "FAILED", flush=True)
    if not passed:
        lines = [line for line in done.stdout.splitlines() if not line.startswith(("#", "INFO"))]
        print(*lines[-30:], sep="\n")
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"some of: {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=15, help="for each target and mode")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()}; choose from {', '.join(TARGETS)}")
    results = [
        fuzz(name, mode, arguments.seconds)
        for name in arguments.targets or TARGETS
        for mode in ("plain", "stretched")
    ]
    return 0 if all(results) else 1


sys.exit(main())
