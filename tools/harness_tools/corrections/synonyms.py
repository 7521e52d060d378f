"""The words that models have learnt from other tools, and ours for them.

A name is listed only if it means exactly what ours does. Case and underscores do not count.
"""

from collections.abc import Callable, Mapping
from typing import Any

CONTENT = frozenset(["content", "new", "old", "patch", "source"])
"""Arguments that may end up in a file. Their values are never converted, nor quoted."""

VALUES = {
    "content": "lines",
    "files_with_matches": "paths",
    "pending": "open",
    "in_progress": "doing",
    "completed": "done",
}
"""For arguments that take one of a few words."""

_EVERYWHERE = {
    "path": "file_path target_file target_directory notebook_path",
    "paths": "path file_path file_paths files",
    "ref": "revision",
}
_BY_TOOL = {
    "fs_read": {"offset": "start_line"},
    "fs_write": {"content": "contents file_text"},
    "fs_edit": {
        "old": "old_string old_str old_text",
        "new": "new_string new_str new_text",
        "all": "replace_all",
    },
    "fs_patch": {"patch": "input patch_text diff"},
    "fs_move": {"source": "src from old_path", "destination": "dest dst to new_path"},
    "fs_find": {"glob": "pattern glob_pattern", "limit": "head_limit"},
    "fs_search": {
        "pattern": "query regex",
        "glob": "include type",
        "ignore_case": "-i case_insensitive",
        "mode": "output_mode",
        "context": "-C",
        "before": "-B",
        "after": "-A",
        "limit": "head_limit",
    },
    "notebook_edit": {"source": "new_source", "kind": "cell_type", "action": "edit_mode"},
    "git_diff": {"staged": "cached"},
    "git_log": {"limit": "max_count -n"},
    "git_switch": {"ref": "branch"},
    "git_merge": {"ref": "branch"},
    "cmd_run": {
        "argv": "command cmd",
        "cwd": "workdir working_directory",
        "timeout_s": "timeout timeout_ms",
        "background": "run_in_background is_background",
    },
    "cmd_poll": {"id": "bash_id shell_id task_id"},
    "cmd_stop": {"id": "bash_id shell_id task_id"},
    "run_tasks": {"tasks": "todos plan", "text": "content step", "state": "status"},
}
# Remarks, and requests for what the tool does anyway.
_WITHOUT_EFFECT = {
    "fs_search": "-n",
    "cmd_run": "description justification",
    "run_tasks": "active_form priority id",
    "web_fetch": "prompt",
}
_FILE_TYPES = {
    "go": "*.go",
    "java": "*.java",
    "js": "*.{js,jsx,cjs,mjs,vue}",
    "py": "*.{py,pyi}",
    "rust": "*.rs",
    "ts": "*.{ts,tsx,cts,mts}",
}


def our_name(tool: str, name: str, declared: Mapping[str, Any]) -> str | None:
    """The declared argument that a name stands for."""
    key, own = _key(name), _BY_TOOL.get(tool, {})
    for ours in declared:
        if _is_among(key, f"{ours} {own.get(ours, '')} {_EVERYWHERE.get(ours, '')}"):
            return ours
    return None


def has_no_effect(tool: str, name: str) -> bool:
    return _is_among(_key(name), f"explanation {_WITHOUT_EFFECT.get(tool, '')}")


def our_value(name: str, value: Any) -> Any:
    """A value that was sent under another tool's name. Raises `ValueError` if it is not plain."""
    convert = _CONVERSIONS.get(_key(name))
    try:
        return convert(value) if convert else value
    except (TypeError, LookupError, OverflowError):
        raise ValueError(name) from None


def _whole_seconds(timeout: Any) -> float:
    """Harnesses mean milliseconds. But a model that says 30 or 1800 may well mean seconds."""
    if float(timeout) % 1_000:
        raise ValueError(timeout)
    return float(timeout) / 1_000


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "timeout": _whole_seconds,
    "timeoutms": lambda value: float(value) / 1_000,
    "type": _FILE_TYPES.__getitem__,
    "headlimit": lambda value: value or None,  # 0 asks for no limit
}


def _is_among(key: str, names: str) -> bool:
    return key in map(_key, names.split())


def _key(name: str) -> str:
    return name if name.startswith("-") else name.replace("_", "").lower()
