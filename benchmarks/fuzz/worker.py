"""One target under libFuzzer: python -m benchmarks.fuzz.worker TARGET MODE [options]."""

import sys
import time
import warnings

import atheris

with atheris.instrument_imports(
    include=["harness_manifests", "harness_policy", "harness_tools", "bracex", "wcmatch"]
):
    import wcmatch.glob  # noqa: F401  the product imports it only when it is first used

    from benchmarks.fuzz.targets import TARGETS

MAX_SECONDS = 3
"""Of processor time for one input, with the instrumentation's cost."""


def stretched(data, size):
    """Repeat one piece of the input, to show time that grows faster than the size."""
    if len(data) < 3:
        return b""
    start, length, text = data[0] % (len(data) - 2), data[1] % 24 + 1, data[2:]
    piece = text[start : start + length]
    return text[:start] + piece * (size // len(piece)) + text[start:]


def main():
    program, name, mode, *options = sys.argv
    target = TARGETS[name]

    def run(data):
        if mode == "stretched":
            data = stretched(data, target.stretch)
        began = time.process_time()
        target.check(data.decode(errors="ignore"))
        if (took := time.process_time() - began) > MAX_SECONDS:
            raise TimeoutError(f"{len(data):,} bytes took {took:.1f} s")

    atheris.Setup([program, *options], run)
    warnings.simplefilter("error")
    atheris.Fuzz()


main()
