"""Real package managers, with what the user has downloaded from a registry that is now gone."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.commands import any_command, needs_sandbox, sh
from tests.support.harnesses import from_npm, write_home
from tests.support.toolchains import REFUSED, fail_overlays

pytestmark = needs_sandbox

# Taken now, because each test has a new environment.
CARGO = shutil.which("cargo")
RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")
WHEEL = "one-1.0-py3-none-any.whl"


def tarball(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (entry := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def wheel():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("one.py", "print('one works')")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: one\nVersion: 1.0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"one-1.0.dist-info/{name}", text)
    return data.getvalue()


def pages(url):
    """A package named `one` for Python, Node and Rust."""
    one = {"name": "one", "version": "1.0.0"}
    package = tarball(
        {"package/package.json": json.dumps(one), "package/index.js": "console.log('one works')"}
    )
    dist = {"tarball": f"{url}/one.tgz", "shasum": hashlib.sha1(package).hexdigest()}
    crate = tarball(
        {
            "one-1.0.0/Cargo.toml": '[package]\nname = "one"\nversion = "1.0.0"',
            "one-1.0.0/src/lib.rs": 'pub const SAYS: &str = "one works";',
        }
    )
    documents = {
        "/one": one
        | {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": one | {"dist": dist}}},
        "/config.json": {"dl": url},
        "/3/o/one": {"name": "one", "vers": "1.0.0", "deps": [], "features": {}}
        | {"cksum": hashlib.sha256(crate).hexdigest()},
    }
    return {path: json.dumps(document).encode() for path, document in documents.items()} | {
        "/simple/one/": f'<!DOCTYPE html><a href="/{WHEEL}">{WHEEL}</a>'.encode(),
        f"/{WHEEL}": wheel(),
        "/one.tgz": package,
        "/one/1.0.0/download": crate,
    }


@contextmanager
def registry():
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path in served else 404)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(served.get(self.path, b""))))
            self.send_header("Cache-Control", "max-age=3600")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(served.get(self.path, b""))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        served = pages(url := f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield url
        finally:
            server.shutdown()


SPARSE = "RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_SPARSE_REGISTRY=true"  # for Debian 12's Cargo 1.65
NPMRC = {".npmrc": "registry=URL\n//HOST/:_authToken=SECRET\naudit=false\nupdate-notifier=false"}
NODE = {"package.json": "{}", "lib/package.json": '{"name": "lib", "version": "1.0.0"}'}
# The user's files, the project, and what is run: by the user, in the sandbox, by the user again.
CASES = {
    "pip": (
        {".pip/pip.conf": "[global]\nindex-url=LOGIN/simple\ntrusted-host=127.0.0.1\nretries=0"},
        {},
        f"pip download --disable-pip-version-check --dest ~/wheels URL/{WHEEL}",
        f"pip install --disable-pip-version-check --target lib URL/{WHEEL} && pip config list",
        "python lib/one.py",
    ),
    "uv": (
        {".config/uv/uv.toml": '[[index]]\nurl = "LOGIN/simple"\ndefault = true'},
        {"pyproject.toml": '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.11"\n'},
        "uv sync && uv pip install --target ~/elsewhere one",
        """echo 'dependencies = ["one"]' >> pyproject.toml && uv run -m one && cat uv.lock""",
        ".venv/bin/python -m one",
    ),
    "npm": (
        NPMRC,
        NODE,
        "npm install one && rm -r node_modules",
        "npm ci --offline && npm config get registry",
        "node node_modules/one",
    ),
    "pnpm": (
        NPMRC,
        NODE,
        "pnpm add one",
        "pnpm add file:lib && cd lib && pnpm add --offline one && pnpm config get registry",
        "pnpm remove --config.offline=true lib && node lib/node_modules/one",
    ),
    "cargo": (
        {".cargo/config.toml": '[registries.a]\nindex = "sparse+URL/"\ntoken = "SECRET"'},
        {
            "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n'
            '[dependencies]\none = { version = "1", registry = "a" }',
            "src/main.rs": 'fn main() { println!("{}", one::SAYS) }',
        },
        f"{SPARSE} cargo fetch && rm -r ~/.cargo/registry/src Cargo.lock",
        f"{SPARSE} cargo build --offline && cat Cargo.lock",
        "target/debug/a",
    ),
}


@pytest.fixture(autouse=True)
def _programs(monkeypatch):
    folders = [os.environ["PATH"], str(from_npm(".bin/pnpm").parent.resolve())]
    if CARGO:
        folders.append(os.path.dirname(CARGO))
    monkeypatch.setenv("PATH", os.pathsep.join(folders))
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    monkeypatch.delenv("PYTHONWARNINGS")  # pip's own are not ours


def as_user(project, script):
    done = subprocess.run(sh(script), cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done
    return done.stdout


def users_files(home):
    files = (path for path in home.rglob("*") if path.is_file())
    return {
        path: path.read_bytes() for path in files if "harness" not in str(path.relative_to(home))
    }


@pytest.mark.parametrize("tool", CASES)
async def test_it_works_with_the_users_registry_and_downloads(project, home, tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    settings, files, earlier, confined, later = CASES[tool]
    project.commit(files | {".gitignore": "target\nnode_modules\n.venv"})
    with registry() as url:

        def filled(text):
            text = text.replace("LOGIN", url.replace("//", "//me:SECRET@"))
            return text.replace("URL", url).replace("HOST", url.removeprefix("http://"))

        write_home({name: filled(text) for name, text in settings.items()})
        as_user(project, filled(earlier))
    before = users_files(home)
    async with project.agent(any_command(project)) as agent:
        assert url in await agent.ok("cmd_run", argv=sh(filled(confined)))
        search = sh("env | grep SECRET; grep -rlw SECRET ~; test $? = 1")
        assert await agent.ok("cmd_run", argv=search) == "Exit code 0."
    assert users_files(home) == before
    assert as_user(project, later).endswith("one works\n")


@pytest.mark.parametrize("overlays", ["work", "are refused"])
async def test_the_user_can_go_on_with_what_pnpm_installed_first(project, home, overlays):
    if overlays == "are refused":
        fail_overlays(REFUSED)
    project.commit(NODE | {".gitignore": "node_modules"})
    write_home({".npmrc": "update-notifier=false"})
    before = users_files(home)
    async with project.agent(any_command(project)) as agent:
        await agent.ok("cmd_run", argv=["pnpm", "add", "file:lib"])
    assert users_files(home) == before
    as_user(project, "pnpm remove lib")  # it refuses if node_modules names another store
