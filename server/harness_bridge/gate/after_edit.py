"""The commands that the policy wants run after a write."""

from collections.abc import Iterator, Sequence

from harness_policy import Policy
from harness_policy.anchoring import from_root
from harness_policy.patterns import PathPatterns, split_command
from harness_tools.results import Result, bounded
from harness_tools.text.quoting import command_line

_TAIL = 4_000


class AfterEditChecks:
    """Finds the `after_edit` commands for the paths that a call wrote."""

    def __init__(self, policy: Policy) -> None:
        self._prefix = policy.base.prefix
        self._checks = [
            (PathPatterns(check.paths, anchored=True, generous=False), self._words(check.command))
            for check in policy.settings.after_edit
        ]

    def _words(self, command: str) -> list[str]:
        """The command's words. It runs in the root, but its program is named from the policy."""
        program, *rest = split_command(command)
        if self._prefix and "/" in program and not program.startswith("/"):
            program = f"./{from_root(self._prefix, program)}"
        return [program, *rest]

    def commands(self, written: Sequence[str]) -> Iterator[list[str]]:
        for patterns, words in self._checks:
            # `./` keeps a file's name from being read as an option.
            paths = [
                f"./{p}" if p.startswith(("-", "@")) else p
                for p in dict.fromkeys(written)
                if patterns.match(self._prefix + p)
            ]
            if paths:
                yield [part for word in words for part in (paths if word == "{paths}" else [word])]


def with_outcome(edit: Result, argv: Sequence[str], check: Result) -> Result:
    """The edit's result, and after it the first line and the end of a check that failed."""
    first, _, rest = check.text.partition("\n")
    said = check.text if len(rest) <= _TAIL else f"{first}\n[...]\n{rest[-_TAIL:]}"
    outcome = f"did not pass:\n{said}" if check.error else "passed."
    return Result(bounded(f"{edit.text}\n\nAfter the edit, `{command_line(argv)}` {outcome}"))
