"""A project's slash commands: prompts in files, with places for arguments. Nothing is executed."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from harness_tools.errors import ToolError
from harness_tools.project.documents import MAX_BYTES, Documents, shown
from harness_tools.project.front_matter import one_line, split_front_matter
from harness_tools.project.package import strings
from harness_tools.results import clip
from harness_tools.text.escaping import escape_line

_MAX_EXPANDED = 16 * 1024 * 1024
_MAX_WORDS = 100
_MAX_DESCRIPTION = 300
_NAME = re.compile(r"\w[\w.:+-]{0,199}")
_INVOCATION = re.compile(r"\s*/(\S{1,600})(?=\s|\Z)")
_PLACEHOLDER = re.compile(r"(\\?)\$(?:ARGUMENTS\[(\d\d?)\]|ARGUMENTS\b|(\d\d?)(?!\w))")
_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|\u201c([^\u201d]*)\u201d(?!\S)|(\S+)""")
_SHELL = re.compile(r"(?:^|\s)!`|^```!", re.MULTILINE)
# OpenCode fills `$1` in once more, maybe with nothing. So what a `$` begins may not be there then.
_ACTIVE_MENTION = re.compile(r"(?:(\$\w+)|(?<![\w`]))(@(?:[^\s`@]*[\w/])?)", re.ASCII)
_ACTIVE_SHELL = re.compile(r"(?<=!)(?=[`$])|(?<=```)(?=!)")
_NOT_RUN = "[The commands marked with ! were not run. If you need their output, use cmd_run.]"


@dataclass(frozen=True)
class SlashCommand:
    """One command's prompt, and how a menu shows it."""

    description: str
    argument_hint: str
    template: str

    def expand(self, arguments: str) -> str:
        """The prompt. Arguments for which it has no place follow it."""
        arguments, places = arguments.strip(), list(_PLACEHOLDER.finditer(self.template))
        words = ["".join(w.groups("")) for w in islice(_WORD.finditer(arguments), _MAX_WORDS)]
        # Claude Code counts from $0. OpenCode counts from $1, as older commands for both do.
        first = 0 if any(place[0] in ("$0", "$ARGUMENTS[0]") for place in places) else 1

        def value(place: re.Match[str]) -> str | None:
            if place[1]:
                return None
            if not (place[2] or place[3]):
                return arguments
            index = int(place[2]) if place[2] else int(place[3]) - first
            return words[index] if 0 <= index < len(words) else None

        def fill(place: re.Match[str]) -> str:
            filled = value(place)
            return place[0].removeprefix("\\") if filled is None else filled

        if sum(len(fill(place)) for place in places) > _MAX_EXPANDED:
            raise ToolError(
                "too_large", "With these arguments it is over 16 MB. Give shorter ones."
            )
        sections = [_PLACEHOLDER.sub(fill, self.template)]
        if arguments and all(value(place) is None for place in places):
            sections.append(arguments)
        if _SHELL.search(self.template):
            sections.append(_NOT_RUN)
        return as_plain_text("\n\n".join(sections))


def as_plain_text(prompt: str) -> str:
    """A prompt without the forms for which a harness runs a command or reads a file by itself."""
    plain = _ACTIVE_SHELL.sub(" ", _ACTIVE_MENTION.sub(r"\1`\2`", prompt))
    # Typed into a harness's interface, these begin its own commands and its shell.
    return f"\\{plain}" if plain.lstrip().startswith(("/", "!")) else plain


def invocation(prompt: str) -> tuple[str, str] | None:
    """The name and the arguments, if a prompt has the form `/name arguments`."""
    found = _INVOCATION.match(prompt)
    if found and _NAME.fullmatch(name := unicodedata.normalize("NFC", found[1])):
        return name, prompt[found.end() :]
    return None


def command_files(documents: Documents, folders: Iterable[str]) -> dict[str, str]:
    """Each command's file, by name. `git/fix.md` is `git:fix`, and the first folder wins."""
    files: dict[str, str] = {}
    for folder in folders:
        for file in map(str, documents.below(folder)):
            name = os.path.splitext(file.removeprefix(f"{folder}/"))[0].replace("/", ":")
            if _NAME.fullmatch(name := unicodedata.normalize("NFC", name).replace(" ", "-")):
                files.setdefault(name, file)
    return files


def read_command(documents: Documents, file: str) -> SlashCommand:
    """Load a command whole, or raise `ToolError`."""
    document = documents.read(file)
    if document.is_cut:
        raise ToolError("too_large", f"{shown(file)} is over {MAX_BYTES // 1024} kB. Shorten it.")
    entries, rest = split_front_matter(document.text)
    if not (template := rest.strip()):
        raise ToolError("invalid", f"{shown(file)} holds no prompt. Write one there.")
    description = one_line(entries, "description") or template.partition("\n")[0].lstrip("# ")
    # YAML takes the usual `[message]` for a list.
    listed = " ".join(f"[{item}]" for item in strings(entries.get("argument-hint")))
    hint = one_line(entries, "argument-hint") or listed
    return SlashCommand(_for_a_menu(description), _for_a_menu(hint), template)


def _for_a_menu(text: str) -> str:
    return escape_line(clip(text, _MAX_DESCRIPTION))
