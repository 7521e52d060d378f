"""Limits that hold under every policy. They only tighten, and they ignore case."""

import glob
from collections.abc import Iterable, Iterator, Sequence

from harness_policy.actions import Action, Category, Decision, Verdict
from harness_policy.patterns import PathPatterns

PROJECT_FILE = ".harness-bridge.toml"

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

SELF_RUNNING = (
    *(PROJECT_FILE, ".mcp.json", ".gitmodules"),
    *(".vscode/", ".idea/", ".zed/", ".devcontainer/", ".devcontainer.json", "*.code-workspace"),
    *(".husky/", ".githooks/", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml"),
    *("**/.github/workflows/", "**/.github/actions/", ".gitlab-ci.yml", ".circleci/"),
    *(".buildkite/", ".travis.yml", "Jenkinsfile", "azure-pipelines.yml"),
    "bitbucket-pipelines.yml",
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
        secrets: Sequence[str],
        upper_secrets: Iterable[Sequence[str]],
        policy_files: Iterable[str],
        search_path: Iterable[str],
        harness_files: Iterable[str],
        installation: Iterable[str],
    ) -> None:
        # An upper layer's list stands alone, so that its `!` cannot uncover anything.
        self._secrets = [_anywhere([*SECRETS, *secrets]), *map(_anywhere, upper_secrets)]
        self._git = _anywhere([".git"])
        self._git_settings = _anywhere(["**/.git/**/config", "**/.git/**/config.worktree"])
        self._policy_files = _literally(policy_files)
        self._programs = _literally(search_path)
        self.installation = tuple(installation)
        """The paths in the root from which the bridge itself runs, outside any sandbox."""
        self._installation = _literally(self.installation)
        self._self_running = _anywhere([*SELF_RUNNING, *harness_files])

    def is_secret(self, path: str) -> bool:
        for patterns in self._secrets:  # noqa: SIM110 (a search asks about every file)
            if patterns.match(path):
                return True
        return False

    def runs_by_itself(self, path: str) -> bool:
        """Whether an editor, a hook, CI or a harness acts on this file without being asked."""
        return self._self_running.match(path)

    def objections(self, action: Action) -> Iterator[Decision]:
        """The ask or deny decision of each guard that the action runs into."""
        if action.caution:
            yield _ask("caution", action.caution)
        for name in action.names:
            if name[:1] == "/" or "/../" in f"/{name}/":
                yield _deny("root", "It is outside the workspace.")
            if self.is_secret(name):
                if action.category is Category.WRITE and action.creates:
                    yield _ask("secrets", "It creates a file that holds secrets.")
                else:
                    yield _deny("secrets", "It may hold secrets. Ask the user for what you need.")
            if action.category in _CHANGING:
                yield from self._against_changing(name)
            elif "config" in name.casefold() and self._git_settings.match(name):
                yield _deny("git", "Git's configuration may hold credentials. Use the git tools.")

    def _against_changing(self, path: str) -> Iterator[Decision]:
        if self._git.match(path):
            yield _deny("git", "Git's own files are never written. Use the git tools.")
        if self._policy_files.match(path):
            yield _deny("policy", "It is a policy file in use, which only the user changes.")
        if self._self_running.match(path):
            yield _ask("self-running", "An editor, a hook, CI or a harness runs this by itself.")
        if self._programs.match(path):
            yield _ask("programs", "Allowed commands are looked up in this folder.")
        if self._installation.match(path):
            yield _ask("bridge", "The bridge itself runs from this environment, unconfined.")


def _deny(guard: str, reason: str) -> Decision:
    return Decision(Verdict.DENY, f"built-in guard ({guard})", reason)


def _ask(guard: str, reason: str) -> Decision:
    return Decision(Verdict.ASK, f"built-in guard ({guard})", reason, once_only=True)
