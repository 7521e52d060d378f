"""The environment of a command: a few harmless variables, and those that the policy names."""

import os
from pathlib import Path

from harness_policy.document import CommandSettings
from harness_tools.process.spawning import folders_outside

_INHERITED = (
    *("HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    # Where toolchains are installed.
    *("CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "GOROOT", "GOPATH", "GOMODCACHE"),
    *("PYENV_ROOT", "PYENV_VERSION", "NVM_DIR", "VOLTA_HOME", "PNPM_HOME", "BUN_INSTALL"),
    *("ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "JAVA_HOME", "DEVELOPER_DIR", "SDKROOT"),
)
_UNATTENDED = {"TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "GIT_TERMINAL_PROMPT": "0"}

# Programs that are installed in the user's cache, and would be lost when that is moved.
_INSTALLED_IN_CACHE = {
    "COREPACK_HOME": "node/corepack",
    "PLAYWRIGHT_BROWSERS_PATH": "ms-playwright",
    "POETRY_VIRTUALENVS_PATH": "pypoetry/virtualenvs",
}


def command_environment(root: Path, settings: CommandSettings) -> dict[str, str]:
    names = (*_INHERITED, *settings.pass_env)
    inherited = {name: os.environ[name] for name in names if name in os.environ}
    folders = [str(root / folder) for folder in settings.search_path]
    for folder in folders_outside(root, os.environ.get("PATH", os.defpath)):
        # Version managers keep links to their toolchains here, where the sandbox shows nothing.
        folders.append(os.path.realpath(folder) if folder.startswith("/run/user/") else folder)
    return _UNATTENDED | inherited | {"PATH": os.pathsep.join(folders)} | settings.env


def proxy_variables(port: int) -> dict[str, str]:
    """The variables that lead programs to a command's proxy, except for the run's own servers."""
    url = f"http://127.0.0.1:{port}"
    names = {"http_proxy": url, "https_proxy": url, "no_proxy": "localhost,127.0.0.1,::1,0.0.0.0"}
    return names | {name.upper(): value for name, value in names.items()}


def private_folders(cache: Path, temporary: Path) -> dict[str, str]:
    """The variables that lead tools from the read-only home folder to folders of their own."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    places = {
        "TMPDIR": temporary,
        "XDG_CACHE_HOME": cache,
        "npm_config_cache": cache / "npm",
        "BUN_INSTALL_CACHE_DIR": cache / "bun",
        "GOCACHE": cache / "go-build",
    }
    places |= {
        name: usual / at for name, at in _INSTALLED_IN_CACHE.items() if (usual / at).is_dir()
    }
    return {name: str(path) for name, path in places.items()}
