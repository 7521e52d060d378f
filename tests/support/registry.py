"""A package index and an npm registry, each with one made-up package."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile


def python_index():
    """The files of an index at /simple that has `madeup`, whose `WORD` is "installed"."""
    wheel, name = io.BytesIO(), "madeup-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        files = {
            "madeup.py": "WORD = 'installed'\n",
            "madeup-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: madeup\nVersion: 1.0\n",
            "madeup-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        }
        record = "".join(f"{path},,\n" for path in [*files, "madeup-1.0.dist-info/RECORD"])
        for path, text in (files | {"madeup-1.0.dist-info/RECORD": record}).items():
            archive.writestr(path, text)
    return {
        "/simple/madeup/": ("text/html", f'<a href="/{name}">{name}</a>'.encode()),
        f"/{name}": ("application/zip", wheel.getvalue()),
    }


def npm_registry(url):
    """The files of a registry at `url` that has `madeup`, which exports "installed"."""
    manifest, packed = {"name": "madeup", "version": "1.0.0"}, io.BytesIO()
    files = {"package.json": json.dumps(manifest), "index.js": "module.exports = 'installed'"}
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    digest = base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
    dist = {"tarball": f"{url}/madeup/-/madeup-1.0.0.tgz", "integrity": f"sha512-{digest}"}
    versions = {"1.0.0": manifest | {"dist": dist}}
    listing = {"name": "madeup", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    return {
        "/madeup": ("application/json", json.dumps(listing).encode()),
        "/madeup/-/madeup-1.0.0.tgz": ("application/octet-stream", packed.getvalue()),
    }
