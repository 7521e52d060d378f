"""A remembered approval. It answers an ask, and never changes a deny."""

import posixpath
import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from harness_policy.actions import Action, Category
from harness_policy.prefixes import command_prefix

_PRIVATE = "at a private address"
_MORE = " ..."
# In the revision, because `...` can be an argument, and because a reader that does not know of
# prefixes then finds no command that the grant covers.
_PREFIX = "with any further arguments"
_MAX_PREFIX = 2_000


@dataclass(frozen=True, slots=True)
class Grant:
    """A remembered approval for one subject in one category."""

    category: Category
    subject: str
    """An argv or its prefix, a path, a folder (which ends in `/`), a host, or a tool."""
    revision: str = ""

    @classmethod
    def narrowest(cls, action: Action) -> Self:
        """The grant that covers this action and as little else as it can."""
        if action.folder:
            return cls(action.category, action.folder)
        subject = action.path or shlex.join(action.argv) or action.host or action.tool
        variables = "".join(f"{name}={shlex.quote(value)} " for name, value in action.env)
        # A yes to a host on the internet is no yes to wherever its name is pointed later.
        revision = action.revision or (_PRIVATE if action.is_private else "")
        return cls(action.category, variables + subject, revision)

    @classmethod
    def for_prefix(cls, actions: Collection[Action]) -> list[Self]:
        """The grant for one command with any further arguments, unless that would run anything."""
        if len(actions) != 1:
            return []
        (action,) = actions
        if not (prefix := command_prefix(action.argv)):
            return []
        grant = cls._beginning_with(replace(action, argv=prefix))
        return [grant] if len(grant.subject) <= _MAX_PREFIX else []

    @classmethod
    def _beginning_with(cls, action: Action) -> Self:
        exact = cls.narrowest(action)
        revision = ", ".join(filter(None, [_PREFIX, exact.revision]))
        return cls(exact.category, exact.subject + _MORE, revision)

    @property
    def is_prefix(self) -> bool:
        return self.category is Category.COMMAND and self.revision.startswith(_PREFIX)

    def prefix_of(self, action: Action) -> Action | None:
        """The command cut down to this grant's prefix, if it begins with that."""
        length = len(shlex.split(self.subject)) - len(action.env) - 1
        cut = replace(action, argv=action.argv[: max(length, 0)])
        return cut if cut.argv and self == self._beginning_with(cut) else None

    @classmethod
    def for_folder(cls, actions: Collection[Action]) -> list[Self]:
        """Grants for the one folder that holds all these paths, unless that is the root."""
        if not actions or not all(action.path for action in actions):
            return []
        if any(action.category is Category.OUTSIDE for action in actions):
            # The narrowest grant is for a folder already, unless that would be too wide.
            return [cls.narrowest(a) for a in actions] if all(a.folder for a in actions) else []
        folder = posixpath.commonpath([posixpath.dirname(a.path or "") for a in actions])
        return list(dict.fromkeys(cls(a.category, f"{folder}/") for a in actions if folder))

    @staticmethod
    def can_cover(action: Action) -> bool:
        """A search finds other paths than the one it names. Only a library's grant has them all."""
        return not action.surveys or action.folder is not None

    def covers(self, action: Action) -> bool:
        if not self.can_cover(action):
            return False
        if self.is_prefix:
            return self.prefix_of(action) is not None
        if self.subject.endswith("/") and action.path and action.category is self.category:
            return f"{action.path}/".startswith(self.subject)
        return self == self.narrowest(action)

    def __str__(self) -> str:
        text = f"{self.category} {self.subject}"
        if self.category is Category.COMMAND:
            return f"{text} ({', '.join(filter(None, ['in any folder', self.revision]))})"
        if self.revision == _PRIVATE or (self.category is Category.CONNECT and self.revision):
            return f"{text} ({self.revision})"
        return text
