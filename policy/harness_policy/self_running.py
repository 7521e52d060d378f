"""The files that an editor, a hook manager or a CI service acts on without being asked."""

from collections.abc import Iterator

PROJECT_FILE = ".harness-bridge.toml"

_YAML = ("yml", "yaml")
_SCRIPT = ("js", "cjs", "mjs", "ts", "cts", "mts")


def _each(names: str, endings: tuple[str, ...]) -> Iterator[str]:
    return (f"{name}.{ending}" for name in names.split() for ending in endings)


_EDITORS = (
    *(".vscode/", ".idea/", ".zed/", ".devcontainer/", ".devcontainer.json", "*.code-workspace"),
)
_HOOK_MANAGERS = (
    *(".husky/", ".huskyrc", *_each(".huskyrc", ("json", *_YAML, *_SCRIPT))),
    *_each("husky.config", _SCRIPT),
    *(".githooks/", ".git-hooks/", ".git_hooks/", ".hooks/", ".cargo-husky/"),
    *(*_each(".pre-commit-config .pre-commit-hooks", _YAML), "prek.toml"),
    *_each("lefthook .lefthook lefthook-local .lefthook-local", (*_YAML, "toml", "json", "jsonc")),
    *(".lefthook/", ".lefthook-local/", ".lefthookrc"),
    *("**/.config/lefthook/", "**/.config/lefthook-local/"),
    *_each(".overcommit .local-overcommit", _YAML),
    *_each("simple-git-hooks .simple-git-hooks", ("json", *_SCRIPT)),
    *(".lintstagedrc", *_each(".lintstagedrc", ("json", *_YAML, *_SCRIPT))),
    *_each("lint-staged.config", _SCRIPT),
    *(".nanostagedrc", *_each("nano-staged .nano-staged", ("json", *_SCRIPT))),
    *("rusty-hook.toml", ".rusty-hook.toml", "hk.pkl", "hk.local.pkl", "captainhook.json"),
    *_each("grumphp", (*_YAML, "yml.dist", "yaml.dist", "dist.yml", "dist.yaml")),
)
_CI_SERVICES = (
    *("**/.github/workflows/", "**/.github/actions/", "**/.gitea/workflows/"),
    *("**/.gitea/actions/", "**/.forgejo/workflows/", "**/.forgejo/actions/"),
    *(*_each(".gitlab-ci *.gitlab-ci", _YAML), ".gitlab-ci/", "**/.gitlab/ci/"),
    *(".circleci/", ".buildkite/", ".semaphore/", ".teamcity/", ".tekton/", ".harness/"),
    *(".woodpecker/", ".builds/", ".azure-pipelines/", ".cloudbuild/", "bamboo-specs/"),
    *(".zuul.d/", "zuul.d/", ".prow/", ".buddy/", "**/.eas/workflows/", "ci_scripts/"),
    *_each(".drone", (*_YAML, "jsonnet", "star", "starlark", "script")),
    *_each(".cirrus", (*_YAML, "star")),
    *_each(".travis .woodpecker appveyor .appveyor .build buildkite bitbucket-pipelines", _YAML),
    *_each("azure-pipelines .azure-pipelines azure-pipelines-* .vsts-ci", _YAML),
    *_each("cloudbuild cloudbuild-* cloudbuild.* *.cloudbuild", (*_YAML, "json")),
    *_each("buildspec buildspec-* buildspec_* buildspec.*", _YAML),
    *_each("bitrise codemagic codefresh buddy screwdriver zuul .zuul .prow", _YAML),
    *_each(".readthedocs .taskcluster .packit amplify", _YAML),
    *("Jenkinsfile", "Jenkinsfile.*", "*.Jenkinsfile"),
)

SELF_RUNNING = (
    *(PROJECT_FILE, ".mcp.json", ".gitmodules", *_EDITORS, *_HOOK_MANAGERS, *_CI_SERVICES),
    *("**/.config/lefthook.*", "**/.config/lefthook-local.*"),
)

HOLDERS = tuple({name.split("/")[1] for name in SELF_RUNNING if name.startswith("**/")})
"""The folders, such as `.github`, with which a longer name begins."""
