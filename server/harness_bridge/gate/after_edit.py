"""The commands that the policy wants run after a write."""

from collections.abc import Iterator, Sequence

from harness_policy import Policy
from harness_policy.patterns import PathPatterns, split_command


class AfterEdit:
    def __init__(self, policy: Policy) -> None:
        self._checks = [
            (PathPatterns(check.paths, anchored=True, generous=False), split_command(check.command))
            for check in policy.settings.after_edit
        ]

    def commands(self, written: Sequence[str]) -> Iterator[list[str]]:
        for patterns, words in self._checks:
            # `./` keeps a file's name from being read as an option.
            paths = [
                f"./{p}" if p.startswith(("-", "@")) else p for p in written if patterns.match(p)
            ]
            if paths:
                yield [part for word in words for part in (paths if word == "{paths}" else [word])]
