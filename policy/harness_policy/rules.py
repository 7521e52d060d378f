"""Rules, compiled for matching."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from fnmatch import fnmatchcase

from harness_policy.actions import HOST_CATEGORIES, Action, Category, Decision, Verdict
from harness_policy.document import RuleTable
from harness_policy.outside import full_patterns, with_home
from harness_policy.patterns import (
    CommandPattern,
    HostPattern,
    PathPatterns,
    host_name,
    program_name,
    split_command,
)

_WORTH_INDEXING = 8


class Rule:
    """One `[[allow]]`, `[[ask]]` or `[[deny]]` table, with its patterns compiled."""

    def __init__(self, verdict: Verdict, table: RuleTable, source: str) -> None:
        self.table = table
        self.categories = table.categories
        if verdict is Verdict.DENY and Category.NETWORK in self.categories:
            self.categories |= HOST_CATEGORIES
        if verdict is Verdict.DENY and not (table.category or table.commands or table.hosts):
            self.categories = frozenset(Category)  # a tool that is denied gains no newer power
        self.decision = Decision(verdict, source, table.reason, network=table.network)
        self._generous = generous = verdict is not Verdict.ALLOW
        self._expires = table.expires
        self._tools = table.tools
        paths = table.paths
        if paths and Category.OUTSIDE in self.categories:
            paths = list(full_patterns(paths, generous=generous))
        self._paths = paths and PathPatterns(paths, anchored=True, generous=generous)
        self._commands = [CommandPattern(text, generous=generous) for text in table.commands or ()]
        self._hosts = [HostPattern(text) for text in table.hosts or ()]

    def holds_for(self, tool: str, today: date) -> bool:
        """Whether the rule is in force for this tool, whatever the tool acts on."""
        if self._expires and today > self._expires:
            return False
        return not self._tools or any(fnmatchcase(tool, name) for name in self._tools)

    @property
    def is_blanket(self) -> bool:
        """Whether the rule covers every path, command and host."""
        return not (self._paths or self._commands or self._hosts)

    @property
    def stems(self) -> Sequence[Sequence[str]]:
        """Lists of names, words or domains by which the rule is indexed.

        An action can match only if it has all the items of one list. The empty string fits every
        action.
        """
        if self._paths:
            return self._paths.stems
        return [pattern.stems for pattern in self._commands or self._hosts] or [[""]]

    def covers(self, action: Action) -> bool:
        if self._paths:
            if action.path is None:
                return False
            if action.category is Category.OUTSIDE:
                return self._paths.match(action.path.lstrip("/") or ".")
            return self._paths.match(action.path) or (
                self._generous and action.alias is not None and self._paths.match(action.alias)
            )
        if self._commands:
            return any(pattern.match(action.argv) for pattern in self._commands)
        if self._hosts:
            return action.host is not None and any(p.match(action.host) for p in self._hosts)
        return True

    def names_exactly(self, host: str) -> bool:
        """Whether the rule names this host without a wildcard."""
        return any(pattern.is_exact and pattern.match(host) for pattern in self._hosts)

    def matches_example(self, example: str) -> bool:
        """Read `example` as whatever this rule is about, and match it."""
        if self.is_blanket:
            return self.holds_for(example, date.min)
        path = example.replace("\\", "/").removeprefix("./")
        return self.covers(
            Action(
                min(self.categories),
                tool="",
                path=with_home(path) if Category.OUTSIDE in self.categories else path,
                argv=tuple(split_command(example)) if self._commands else (),
                host=example,
            )
        )


class RuleIndex:
    """Finds the few rules that could match an action, however many there are."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        self._by_stem: dict[str, list[int]] = {}
        uses = Counter(stem for rule in rules for stems in rule.stems for stem in stems)
        for position, rule in enumerate(rules):
            for stems in rule.stems:
                self._by_stem.setdefault(min(stems, key=uses.__getitem__), []).append(position)

    def candidates(self, action: Action) -> Sequence[Rule]:
        """The rules that could match the action, in the order of the file."""
        if len(self.rules) < _WORTH_INDEXING or not all(map(str.isascii, action.names)):
            return self.rules
        stems = ["", *map(program_name, action.argv[:1]), *action.argv[1:]]
        if action.host:
            labels = host_name(action.host).split(".")
            stems += [".".join(labels[start:]) for start in range(len(labels))]
        for name in action.names:
            stems += name.lower().split("/")
        positions = {position for stem in stems for position in self._by_stem.get(stem, ())}
        return [self.rules[position] for position in sorted(positions)]
