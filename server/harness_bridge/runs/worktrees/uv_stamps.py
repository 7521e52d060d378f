"""Keeps `uv run` from building a project again in its worktree, for which it needs a registry.

uv notes when a project's manifests last changed and when its `src` was created. Those times are
new in a worktree. They are brought up to date only where the install was, and the manifests agree.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from harness_tools.commands.tracking.arrivals import birth_ns

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")


def renew_uv_stamps(environment: Path, top: Path, place: Path) -> None:
    """`environment` is in the worktree at `place`, and was copied from the checkout at `top`."""
    for file in environment.glob("lib/python*/site-packages/*.dist-info/uv_cache.json"):
        # With a record that is not as expected, uv builds the project, which is never wrong.
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            source = json.loads(file.with_name("direct_url.json").read_bytes())
            project = Path(unquote(source["url"].removeprefix("file://")))
            original = top / project.relative_to(place)
            noted = json.loads(file.read_bytes())
            if (
                source["dir_info"]["editable"]
                and file.resolve().is_relative_to(place)
                and noted == noted | _stamps(original)
                and _manifests(original) == _manifests(project)
            ):
                file.write_text(json.dumps(noted | _stamps(project)))


def _manifests(project: Path) -> dict[str, bytes]:
    return {
        name: (project / name).read_bytes() for name in _MANIFESTS if (project / name).is_file()
    }


def _stamps(project: Path) -> dict[str, object]:
    changed = max(os.stat(project / name).st_ctime_ns for name in _manifests(project))
    created: object = None
    if (folder := project / "src").is_dir():
        born = birth_ns(folder, status := folder.stat())
        created = _time(born) if born else status.st_ino
    return {"timestamp": _time(changed), "directories": {"src": created}}


def _time(nanoseconds: int) -> dict[str, int]:
    seconds, rest = divmod(nanoseconds, 1_000_000_000)
    return {"secs_since_epoch": seconds, "nanos_since_epoch": rest}
