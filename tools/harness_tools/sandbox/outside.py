"""What a command sees outside the root: the disk read-only, without credentials and sockets."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from harness_tools.sandbox.view import Access
from harness_tools.workspace.paths import repository_top

_SCRATCH = ("/tmp", "/var/tmp", "$TMPDIR")
# A read-only mount does not stop connect(), so the folders that hold sockets are covered.
SOCKETS = (
    *("/run", "/var/run", "$XDG_RUNTIME_DIR", "$SSH_AUTH_SOCK", "/nix/var/nix/daemon-socket"),
    *("/var/snap/lxd", "/var/lib/lxd", "/var/lib/incus", "/mnt/wsl", "/mnt/wslg"),
    *("~/.docker", "~/.colima", "~/.lima", "~/.orbstack", "~/.rd", "~/.1password"),
    "~/.local/share/containers",
)
# Those of package managers are in the table of toolchains.
CREDENTIALS = (
    *("~/.ssh", "~/.gnupg", "$GNUPGHOME", "~/.password-store", "~/.pki", "~/.vault-token"),
    *("~/.aws", "~/.azure", "~/.kube", "$KUBECONFIG", "~/.oci", "~/.terraform.d"),
    *("~/.netrc", "~/.git-credentials", "~/.pgpass", "~/.my.cnf", "~/.env"),
    *("~/.pypirc", "~/.gem/credentials"),
    *("~/.cache/huggingface/token", "$XDG_CACHE_HOME/huggingface/token"),
    *("~/.bash_history", "~/.zsh_history", "~/.local/share/keyrings", "~/.mozilla"),
    *("~/Library/Keychains", "~/Library/Cookies", "~/Library/Application Support/Firefox"),
    "~/Library/Application Support/Google/Chrome",
    *(
        f"{folder}/{name}"
        for folder in ("~/.config", "$XDG_CONFIG_HOME")
        for name in (
            *("gcloud", "gh", "glab-cli", "hub", "git/credentials", "github-copilot", "op"),
            *("rclone", "sops", "google-chrome", "chromium"),
        )
    ),
)
# These lead into covered folders on some systems.
_NEEDED = ("/etc/resolv.conf", "/run/current-system/sw", "/run/opengl-driver")


def expand(pattern: str, environment: Mapping[str, str] = os.environ) -> str | None:
    """Expand a leading `~` or variable in a path. None if the variable is not set."""
    first, slash, rest = pattern.partition("/")
    if first.startswith("$"):
        value = environment.get(first[1:].strip("{}"))
        return f"{value}{slash}{rest}" if value else None
    return os.path.expanduser(pattern)


def existing(patterns: Iterable[str], base: Path) -> list[Path]:
    """The real paths of those patterns at which something is."""
    paths = (p if p[0] == "/" else f"{base}/{p}" for p in map(expand, patterns) if p)
    return [Path(os.path.realpath(path)) for path in paths if os.access(path, os.F_OK)]


def granted(patterns: Iterable[str], root: Path, project: Path | None = None) -> list[Path]:
    """Like `existing`, without links in the project: a command could have pointed those anywhere.

    `project` is the folder of the policy file, if that is above the root.
    """
    ours = project or root
    paths = (Path(os.path.normpath(root / path)) for path in map(expand, patterns) if path)
    return existing(
        [str(p) for p in paths if not p.is_relative_to(ours) or os.path.realpath(p) == str(p)], root
    )


def outside_places(
    root: Path,
    private: Iterable[str],
    programs: Iterable[str],
    hidden_above: Callable[[Path], Iterable[Path]],
) -> dict[Path, Access]:
    """The access that a command has to each notable place outside the root.

    `private` is hidden too. `programs` are files and folders that have to stay usable.
    """
    places = dict.fromkeys(existing(_SCRATCH, root), Access.SCRATCH)
    places |= dict.fromkeys(existing(SOCKETS, root), Access.HIDDEN)
    shown = existing(["~", *_NEEDED], root)
    if top := repository_top(root):
        shown.append(top)
        if shared := shared_git_folder(top):
            shown.append(shared)
            # The main checkout of a linked worktree holds the secrets that were not copied.
            if shared.name == ".git" and shared.parent != Path.home():
                places[shared.parent] = Access.HIDDEN
        places |= dict.fromkeys(_secrets_above(root, hidden_above(top)), Access.HIDDEN)
    hidden = existing([*CREDENTIALS, *private], root)
    settled = tuple(f"{path}/" for path in (root, *hidden))
    # A virtual environment's scripts need the installation that its `python` links to.
    for program in dict.fromkeys(p for place in programs for p in (place, f"{place}/python")):
        shown += [f for f in _installations(program, root) if not f"{f}/".startswith(settled)]
    places = dict.fromkeys(shown, Access.READ_ONLY) | places
    places |= dict.fromkeys(hidden, Access.HIDDEN)
    places.pop(Path("/"), None)
    return places


def shared_git_folder(top: Path) -> Path | None:
    """Where the repository is, if `.git` is the file that a worktree or a submodule has."""
    with suppress(OSError, ValueError):
        if (top / ".git").is_file():
            own = top / (top / ".git").read_text().removeprefix("gitdir:").strip()
            common = own / "commondir"
            shared = (own / common.read_text().strip() if common.is_file() else own).resolve()
            if (shared / "HEAD").is_file() and (shared / "objects").is_dir():
                return shared
    return None


def _secrets_above(root: Path, paths: Iterable[Path]) -> list[Path]:
    return [path for path in existing(map(str, paths), root) if not root.is_relative_to(path)]


def _installations(program: str, root: Path) -> Iterator[Path]:
    """The folders that a program, or a folder of programs, needs, along its chain of links."""
    # A command can point a link in the root at any folder, so that has to look like a toolchain.
    planted = program.startswith(f"{root}/")
    while os.path.exists(program):  # false for a loop of links
        is_folder = os.path.isdir(program)
        folder = Path(os.path.realpath(program if is_folder else os.path.dirname(program)))
        has_prefix = folder.name == ".bin" or (
            folder.name == "bin" and os.path.isdir(folder.parent / "lib")
        )
        if has_prefix or not planted:
            yield folder.parent if has_prefix else folder
        if is_folder or not os.path.islink(program):
            return
        program = os.path.join(folder, os.readlink(program))
