"""The hosts from which a project's own lock files and settings say that its packages come."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from ipaddress import ip_address

from harness_policy.patterns import host_of
from harness_tools.project.package import Folder

MAX_LOCK_BYTES = 64 * 1024 * 1024
MAX_HOSTS = 50

# The authority, and what follows it. Every repeat is bounded, so time grows with the file alone.
_URL = r"""https?://([^\s"'<>/]{1,500})(?=[\s"'<>/]|\Z)([^\s"'<>]{0,2000})"""
_VALUE = r"""["' \t:=]{0,60}(?:[a-z]{1,10}\+)?"""


def _after(keys: str) -> re.Pattern[str]:
    return re.compile(f"(?:{keys}){_VALUE}{_URL}")


_ANY = re.compile(_URL)
# Lock files also hold the addresses of home pages and of funding, which no install contacts.
_BY_NAME = {
    "package-lock.json npm-shrinkwrap.json": _after('"resolved'),
    "pnpm-lock.yaml": _after("tarball|repo"),
    "yarn.lock": _after(r'resolved|resolution: "[^"\s]{1,250}@'),
    "bun.lock": _ANY,
    ".npmrc .yarnrc .yarnrc.yml bunfig.toml": _after("registry|npmRegistryServer|url"),
    "uv.lock poetry.lock pdm.lock pylock.toml Pipfile Pipfile.lock": _after("url|registry|git"),
    "uv.toml pip.conf *requirements*.txt *requirements*.in constraints*.txt": _ANY,
    # A `registry+` source is a name, and Cargo goes to another host for it.
    "Cargo.lock": re.compile(rf'source = "(?:sparse|git)\+{_URL}'),
    "build.gradle build.gradle.kts settings.gradle settings.gradle.kts": re.compile(
        rf"(?:\bmaven[ \t]?\(|\bmaven\s{{0,9}}\{{[^{{}}]{{0,200}}?[uU]rl[ =(]{{1,9}}(?:uri\()?)"
        rf"""["']{_URL}"""
    ),
    "Gemfile.lock": _after("remote"),
}
_IN_FOLDERS = {
    ".cargo": {"config.toml config": _after("index|registry")},
    "requirements": {"*.txt *.in": _ANY},
    "gradle/wrapper": {"gradle-wrapper.properties": _after("distributionUrl")},
    ".mvn/wrapper": {"maven-wrapper.properties": _after("distributionUrl|wrapperUrl")},
}
_IN_PYPROJECT = (
    ("tool", "uv"),
    ("tool", "poetry", "source"),
    ("tool", "poetry", "dependencies"),
    ("tool", "poetry", "group"),
    ("tool", "pdm", "source"),
    ("project", "dependencies"),
    ("project", "optional-dependencies"),
    ("dependency-groups",),
)
_FOR_UPLOADS = ("publish-url", "check-url")
_LOCK_FILE = re.compile(r"[.-](lock|shrinkwrap)\b")


@dataclass
class NamedHosts:
    """Host names only: the rest of a URL may hold a credential."""

    sources: dict[str, str] = field(default_factory=dict)
    """Each host, with the first file that names it."""
    notes: list[str] = field(default_factory=list)
    """What was not read."""


def named_hosts(folders: Iterable[Folder]) -> NamedHosts:
    """Read the lock files and the package managers' settings in these folders. Blocks."""
    found, seen = NamedHosts(), set()
    for folder in folders:
        for source, urls in _urls(folder, found.notes):
            for authority, rest in urls:
                # `user/x@host` is a password with a slash, or a path. Only a dot tells a host.
                has_dot = "." in authority.rpartition("@")[2]
                is_doubtful = not has_dot and bool(re.search(r"[^/]@", rest))
                if is_doubtful or authority in seen:
                    continue
                seen.add(authority)
                if (host := _reachable_host(authority)) and host not in found.sources:
                    if len(found.sources) == MAX_HOSTS:
                        found.notes.append(f"Only the first {MAX_HOSTS} hosts are listed.")
                        return found
                    found.sources[host] = source
    return found


def _urls(folder: Folder, notes: list[str]) -> Iterator[tuple[str, Iterable[Sequence[str]]]]:
    for path, patterns in {"": _BY_NAME, **_IN_FOLDERS}.items():
        place: Folder | None = folder
        for part in filter(None, path.split("/")):
            place = place and place.inner(part)
        for names, pattern in patterns.items() if place else ():
            assert place is not None
            for name in (n for n in place if any(fnmatchcase(n, glob) for glob in names.split())):
                if place.size(name) > MAX_LOCK_BYTES:
                    notes.append(f"{place.at(name)} is over 64 MB, and was not read.")
                    continue
                text = place.text(name, MAX_LOCK_BYTES)
                if not _LOCK_FILE.search(name):
                    text = _without_comments(text).replace("\\:", ":")
                yield place.at(name), (match.groups() for match in pattern.finditer(text))
    for keys in _IN_PYPROJECT:
        for text in _texts(folder.table("pyproject.toml", *keys[:-1]).get(keys[-1])):
            yield folder.at("pyproject.toml"), _ANY.findall(text)
    if "pyproject.toml" in folder and (
        error := folder.syntax_errors.get(folder.at("pyproject.toml"))
    ):
        notes.append(f"{folder.at('pyproject.toml')} was not read: {error[:200]}")
    if "pom.xml" in folder:
        yield folder.at("pom.xml"), _ANY.findall(" ".join(_maven_repositories(folder, notes)))


def _without_comments(text: str) -> str:
    return re.sub(r"(?m)(?:^|(?<=[ \t]))(?:#|//).*|^;.*", "", text.replace("\r", "\n"))


def _texts(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        match pending.pop():
            case str(text):
                yield text
            case list(items):
                pending += reversed(items)
            case dict(table):
                pending += [its for key, its in reversed(table.items()) if key not in _FOR_UPLOADS]


def _maven_repositories(folder: Folder, notes: list[str]) -> list[str]:
    from xml.etree import ElementTree  # seldom needed

    text = folder.text("pom.xml").lstrip()
    try:
        if "<!ENTITY" in text:  # a few lines of them can fill the memory
            raise ElementTree.ParseError("it declares entities")
        project = ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError) as error:
        notes.append(f"{folder.at('pom.xml')} was not read: {error}")
        return []
    lists = (f".//{{*}}{name}/*/{{*}}url" for name in ("repositories", "pluginRepositories"))
    return [url.text or "" for path in lists for url in project.iterfind(path)]


def _reachable_host(authority: str) -> str | None:
    """The host, unless it is a variable or this machine, which no `connect` rule would reach."""
    if re.search("[?#]", authority) and "@" in authority:
        return None  # either may be in the password
    host = host_of(f"https://{authority}")
    try:
        address = ip_address(host or "")
    except ValueError:
        return None if host == "localhost" else host
    return None if address.is_loopback or address.is_link_local or address.is_unspecified else host
