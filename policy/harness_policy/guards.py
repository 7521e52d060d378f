"""Limits that hold under every policy. They only tighten, and they ignore case."""

import glob
from collections.abc import Iterable, Iterator, Sequence

from harness_policy.actions import Action, Category, Decision, Facts, Verdict
from harness_policy.anchoring import from_anchor
from harness_policy.outside import from_workspace
from harness_policy.patterns import PathPatterns
from harness_policy.self_running import HOLDERS, SELF_RUNNING
from harness_policy.targets import NO_TARGETS, Links, Reach, Targets

# Each `!` follows only what it excepts from, so that `.ssh/example.env` stays a secret.
SECRETS = (
    *(".env", ".env.*", "*.env"),
    *("!.env*.example", "!.env*.sample", "!.env*.template", "!.env*.dist"),
    *("!example.env", "!sample.env"),
    # Without its public certificate bundle, no HTTPS client in a virtual environment works.
    *("*.pem", "!cacert.pem"),
    *(".envrc", ".dev.vars", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".htpasswd"),
    *("credentials.json", ".credentials.json", "*.tfstate", "*.tfstate.backup"),
    *(".ssh/", ".gnupg/", "**/.aws/credentials", "**/.kube/config", "**/.docker/config.json"),
)

_CHANGING = (Category.WRITE, Category.DELETE)


def _anywhere(patterns: Iterable[str]) -> PathPatterns:
    return PathPatterns(patterns, anchored=False, generous=True)


def _literally(paths: Iterable[str]) -> PathPatterns:
    return _anywhere(f"/{glob.escape(path)}" for path in paths)


class Guards:
    """The built-in limits for one workspace, such as on secrets, `.git` and policy files."""

    def __init__(
        self,
        *,
        secrets: tuple[str, Sequence[str]],
        upper_secrets: Iterable[tuple[str, Sequence[str]]],
        policy_files: Iterable[str],
        search_path: Iterable[str],
        harness_files: Iterable[str],
        installation: Iterable[str],
    ) -> None:
        """Each list of secrets comes after the prefix of its layer."""
        # An upper layer's list stands alone, so that its `!` cannot uncover anything.
        lists = [(secrets[0], [*SECRETS, *secrets[1]]), *upper_secrets]
        self._secrets = [(prefix, _anywhere(patterns)) for prefix, patterns in lists]
        self._usual_secrets = _anywhere(SECRETS)
        self._holders = _anywhere(HOLDERS)
        self._git = _anywhere([".git"])
        self._git_settings = _anywhere(["**/.git/**/config", "**/.git/**/config.worktree"])
        self._policy_files = _literally(policy_files)
        self._programs = _literally(search_path)
        self.installation = tuple(installation)
        """The paths in the root from which the bridge itself runs, outside any sandbox."""
        self._installation = _literally(self.installation)
        self._self_running = _anywhere([*SELF_RUNNING, *harness_files])

    def is_secret(self, path: str, targets: Targets = NO_TARGETS) -> bool:
        return self._has_secret_name(path) or targets.secrets.applies(path, self._has_secret_name)

    def secret_names(self, path: str, targets: Targets) -> list[str]:
        """Every name by which a path is a secret: its own, and those of links."""
        own = [path] if self._has_secret_name(path) else []
        return [*own, *targets.secrets.causes(path, self._has_secret_name)]

    def _has_secret_name(self, path: str) -> bool:
        for prefix, patterns in self._secrets:
            if patterns.match(from_anchor(prefix, path) if prefix else path):
                return True
        return False

    def runs_by_itself(self, path: str, targets: Targets = NO_TARGETS) -> bool:
        """Whether an editor, a hook, CI or a harness acts on this file without being asked."""
        by_name = self._self_running.match
        return by_name(path) or targets.self_running.applies(path, by_name)

    def holds_self_running(self, path: str, targets: Targets = NO_TARGETS) -> bool:
        """Whether a link at this path would choose what runs by itself, as at `.github`."""
        name = path.rpartition("/")[2]
        return self._holders.match(name) or targets.self_running.is_on_the_way(path)

    def trace(self, links: Links, of_git: Links, earlier: Targets) -> Targets:
        """Follow the guarded names along `links`. `of_git` is what git runs or obeys.

        What was a secret `earlier` stays one: a command can remove a link, and must gain nothing.
        """

        def is_obeyed(name: str) -> bool:
            return self._self_running.match(name) or self._git.match(name)

        return Targets(
            earlier.secrets.extended(links, self._has_secret_name),
            Reach(of_git).extended(links, is_obeyed),
        )

    def objections(self, action: Action, targets: Targets) -> Iterator[Decision]:
        """The ask or deny decision of each guard that the action runs into."""
        if action.caution:
            yield _ask("caution", action.caution)
        for name in action.names:
            if name[:1] == "/" or "/../" in f"/{name}/":
                yield _deny("root", "It is outside the workspace.")
            if self.is_secret(name, targets):
                if action.category is Category.WRITE and action.creates:
                    yield _ask("secrets", "It creates a file that holds secrets.")
                else:
                    why = "It may hold secrets" if self.is_secret(name) else "A secret links to it"
                    yield _deny("secrets", f"{why}. Ask the user for what you need.")
            if action.category in _CHANGING:
                yield from self._against_changing(name, targets)
                if action.is_link and self.holds_self_running(name, targets):
                    yield _ask("self-running", "A link here chooses what runs by itself.")
            elif "config" in name.casefold() and self._git_settings.match(name):
                yield _deny("git", "Git's configuration may hold credentials. Use the git tools.")

    def against_reading_outside(self, action: Action, facts: Facts) -> Decision | None:
        """The denial of a read outside the root, if any of its names is guarded."""
        if any(facts.is_closed(name) for name in action.names if name.startswith("/")):
            return _deny("outside", "Credentials or private state may be there. No rule opens it.")
        for name in action.names:
            # A policy's exceptions are about the project's own files, so they do not count here.
            if self._usual_secrets.match(name.lstrip("/")) or self.is_secret(
                from_workspace(facts.root, name), facts.targets
            ):
                return _deny("secrets", "It may hold secrets. Ask the user for what you need.")
            if self._git.match(name.lstrip("/")):
                return _deny("git", "Git's own files hold every file of a repository.")
        return None

    def _against_changing(self, path: str, targets: Targets) -> Iterator[Decision]:
        if self._git.match(path):
            yield _deny("git", "Git's own files are never written. Use the git tools.")
        if self._policy_files.match(path):
            yield _deny("policy", "It is a policy file in use, which only the user changes.")
        if self._self_running.match(path):
            yield _ask("self-running", "An editor, a hook, CI or a harness runs this by itself.")
        elif self.runs_by_itself(path, targets):
            yield _ask("self-running", "It runs by itself, through a link or git's configuration.")
        if self._programs.match(path):
            yield _ask("programs", "Allowed commands are looked up in this folder.")
        if self._installation.match(path):
            yield _ask("bridge", "The bridge itself runs from this environment, unconfined.")


def _deny(guard: str, reason: str) -> Decision:
    return Decision(Verdict.DENY, f"built-in guard ({guard})", reason)


def _ask(guard: str, reason: str) -> Decision:
    return Decision(Verdict.ASK, f"built-in guard ({guard})", reason, once_only=True)
