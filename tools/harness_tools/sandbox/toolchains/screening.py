"""Decides which of the user's settings a command may see, and takes credentials out of them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from harness_tools.text.credentials import find_credentials, mask_credentials, names_a_credential

_MAX_KEY = 300
_ALSO_SENSITIVE = re.compile(
    r"(?:auth|ident|key|login|pass|pwd?|passphrase|[._-]pat|user(?:name)?)(?:\.value)?$"
    r"|http-basic|webhook",
    re.I,
)
_PROXY = re.compile(
    r"(?:^|\.)(?:https?|no|non|socks)?[-_]?proxy(?:hosts?|port|user|password)?$|^proxies\.", re.I
)
# Switches, and the names of Cargo's own credential providers.
_HARMLESS = re.compile(r"true|false|cargo:[a-z-]+", re.I)
_REFERENCE = re.compile(r"\$\{(?:env\.)?([A-Z_][A-Z0-9_]*)\}")
# A list of URLs is parted by spaces, commas or bars. A password may hold the last two.
_AFTER_SCHEME = re.compile(r"(?<=://)(?:(?![,|][a-z+]{1,20}://)\S)+")
_HOST = r"(?:[\w.${}-]*+|\[[\da-fA-F:.]++\])(?::\d*+)?"
# SSH takes no token for a user's name, and Cargo tells sources apart by it. After a colon, a
# second `@` would end a password.
_SSH_ADDRESS = re.compile(r"[\w.-]++@(?:[\w.-]++|\[[\da-fA-F:.]++\])(?:/.*|:[^@]*+)?")
_SSH_USER = re.compile(r"(?<=ssh://)[\w.-]++@")
_SCP_ADDRESS = re.compile(r"[\w.-]++@[\w.-]++:(?!\d++(?:/|$))[^@]*+")
_WORD = re.compile(r"""(?:--add-[a-z]++\s++)?(?:"[^"]*+"|'[^']*+'|\S)+""")
_OPTIONS_KEY = re.compile(r"(?:jvm[._-]?(?:args|options)|_opts|_options)(?:\.value)?$", re.I)
_JVM_KEY = re.compile(r"jvm|java|jdk|maven|gradle", re.I)
# Others, such as an agent's, take any text.
_JVM_OPTIONS = re.compile(
    r"-X(?:m[nsx]|ss)\d+[kmgt]?|-XX:(?:[+-]\w+|\w+=[\d.]+[kmgt]?)|-X(?:share|verify):[a-z]+"
    r"|-(?:server|client|[ed]s?a|noverify|Xint|Xrs|verbose:[a-z]+)|--enable-preview"
    r"|--(?:add-(?:opens|exports|reads)[=\s]+[\w./]+=|add-modules[=\s]+|enable-native-access=)"
    r"[\w.,-]+|--(?:illegal-access|sun-misc-unsafe-memory-access)=[a-z]+",
    re.I,
)
_AGENT = r"-(?:javaagent|agentlib|agentpath):"
_JVM_PROPERTIES = (
    r"(?:java|jdk|sun|user|file|maven|aether|kotlin|org\.gradle(?!\.project))\..*"
    r"|javax\.net\.ssl\.trustStore(?:Type)?"
)
_MENTION = re.compile(rf"_auth|auth_?ident|{_AGENT}[^\s=:]*+=", re.I)


def mentions_credentials(text: str) -> bool:
    """For a file that can only be shown whole, comments and all."""
    return names_a_credential(text) or bool(_MENTION.search(text)) or _holds_credentials(text)


def _holds_credentials(text: str) -> bool:
    bare = _SSH_USER.sub("", text)
    return bool(find_credentials(text)) or mask_credentials(bare) != bare


@dataclass
class Screen:
    """Goes through the settings of one file, and remembers what became of them."""

    shown: str
    """A pattern for the keys that may be seen."""
    given: Collection[str] = ()
    """The names of the variables that a command has."""
    proxied: bool = False
    """The command has the run's proxy, so that the user's own is left out."""
    trusted: bool = False
    """The policy lets commands read the file, credentials and all."""
    kept: dict[str, str] = field(default_factory=dict)
    withheld: list[str] = field(default_factory=list)
    names_proxy: bool = False

    def __call__(self, key: str, value: str) -> str | None:
        if len(key) > _MAX_KEY:
            self.withheld.append("")
            return None
        is_proxy = bool(_PROXY.search(key))
        self.names_proxy |= is_proxy
        if is_proxy and self.proxied:
            return None
        if _OPTIONS_KEY.search(key):
            value = " ".join(word for word in _WORD.findall(value) if self._keeps_option(key, word))
        chosen = value if self.trusted else self._visible(key, value, is_proxy)
        if chosen != value:
            self.withheld.append(key)
        if chosen is not None:
            self.kept[key.lower()] = chosen
        return chosen

    def _keeps_option(self, key: str, word: str) -> bool:
        """Whether a word stays in a list of options."""
        if not (option := word.strip("\"'")).startswith("-D"):
            is_for_jvm = _JVM_KEY.search(key) or re.match(_AGENT, option)
            if self.trusted or not is_for_jvm or _JVM_OPTIONS.fullmatch(option):
                return True
            self.withheld.append(key)
            return False
        name, _, value = option[2:].partition("=")
        inner = Screen(_JVM_PROPERTIES, self.given, self.proxied, self.trusted)
        is_kept = inner(name, value) == value
        self.withheld += inner.withheld
        self.names_proxy |= inner.names_proxy
        return is_kept

    def _visible(self, key: str, value: str, is_proxy: bool) -> str | None:
        if _without_logins(key) != key:
            return None
        # A toolchain stops at a variable that is not set. One that is set is no secret here.
        if not all(name in self.given for name in _REFERENCE.findall(value)):
            return None
        if _REFERENCE.fullmatch(value) or (_HARMLESS.fullmatch(value) and "/" not in key):
            return value
        if names_a_credential(key) or _ALSO_SENSITIVE.search(key):
            return None
        if not (is_proxy or re.fullmatch(self.shown, key, re.I)):
            return None
        cleaned = _without_logins(value)
        if cleaned is None or _holds_credentials(cleaned) or (is_proxy and "@" in cleaned):
            return None
        return cleaned


def _without_logins(text: str) -> str | None:
    """The text without the login and the query of each URL. None if one cannot be made out."""
    is_clear = True

    def cleaned(found: re.Match[str]) -> str:
        nonlocal is_clear
        rest = found[0]
        if text.endswith("ssh://", 0, found.start()) and _SSH_ADDRESS.fullmatch(rest):
            return rest
        authority, slash, path = rest.partition("/")
        # An npm scope is the one `@` that belongs in a path. Any other ends a password with a `/`.
        only_scopes = path.count("@") == f"/{path}".count("/@")
        if "@" in path and only_scopes:
            # After a login, or with a host's dot or port, it could as well be the end of one.
            is_clear &= "@" not in authority and not re.search(r"@[^/@.:]*+[.:]", path)
        elif "@" in path:  # it may be in a comment
            is_clear &= not re.search(r"[#;]", path.rpartition("@")[0])
        host = authority.rpartition("@")[2]
        rest = host + slash + path if only_scopes else rest.rpartition("@")[2]
        is_clear &= bool(re.match(rf"{_HOST}(?:[/,|?]|$)", rest))
        return rest.partition("?")[0]

    result = _AFTER_SCHEME.sub(cleaned, text)
    for word in text.split():
        if "@" in word and "://" not in word and not _SCP_ADDRESS.fullmatch(word):
            # What follows a space in a URL's password, or a login with no scheme before it.
            is_clear &= "://" not in text and not re.match(r"[^/:@]++:[^@]++@", word)
    return result if is_clear else None
