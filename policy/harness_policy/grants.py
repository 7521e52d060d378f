"""A remembered approval. It answers an ask, and never changes a deny."""

import posixpath
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from harness_policy.actions import Action, Category


@dataclass(frozen=True, slots=True)
class Grant:
    """A remembered approval for one subject in one category."""

    category: Category
    subject: str
    """An exact argv, a path, a folder (which ends in `/`), a host, or a tool."""
    revision: str = ""

    @classmethod
    def narrowest(cls, action: Action) -> Self:
        """The grant that covers this action and as little else as it can."""
        subject = action.path or shlex.join(action.argv) or action.host or action.tool
        variables = "".join(f"{name}={shlex.quote(value)} " for name, value in action.env)
        return cls(action.category, variables + subject, action.revision)

    @classmethod
    def for_folder(cls, actions: Collection[Action]) -> list[Self]:
        """Grants for the one folder that holds all these paths, unless that is the root."""
        if not actions or not all(action.path for action in actions):
            return []
        folder = posixpath.commonpath([posixpath.dirname(a.path or "") for a in actions])
        return list(dict.fromkeys(cls(a.category, f"{folder}/") for a in actions if folder))

    def covers(self, action: Action) -> bool:
        if action.surveys:
            return False  # what it would find is other paths, which the grant does not name
        if self.subject.endswith("/") and action.path and action.category is self.category:
            return f"{action.path}/".startswith(self.subject)
        return self == self.narrowest(action)

    def __str__(self) -> str:
        text = f"{self.category} {self.subject}"
        if self.category is Category.COMMAND:
            return f"{text} ({', '.join(filter(None, ['in any folder', self.revision]))})"
        if self.category is Category.CONNECT and self.revision:
            return f"{text} ({self.revision})"
        return text
