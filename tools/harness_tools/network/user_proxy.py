"""The proxy that the user's own environment names, through which connections go on."""

from base64 import b64encode
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass

from harness_tools.errors import ToolError


@dataclass(frozen=True)
class UserProxy:
    """Where an HTTP proxy is, and the headers that sign in to it. Commands see neither."""

    host: str
    port: int
    headers: tuple[tuple[bytes, bytes], ...]


def user_proxy(scheme: str, authority: str) -> UserProxy | None:
    """The proxy for a `host:port`, by `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy`."""
    proxies = getproxies_environment()
    name = scheme if scheme in proxies else "all"
    if name not in proxies or proxy_bypass(authority):
        return None
    try:
        url = urlsplit(proxies[name] if "://" in proxies[name] else f"http://{proxies[name]}")
        if url.scheme != "http" or not url.hostname:
            raise ValueError
        port = url.port or 80
    except ValueError:
        raise ToolError(
            "failed",
            f"The bridge's {name.upper()}_PROXY is not of the form http://HOST:PORT, the only kind "
            "of proxy that it can use. Ask the user to change it, or to add this host to NO_PROXY.",
        ) from None
    if url.username is None:
        return UserProxy(url.hostname, port, ())
    login = b64encode(f"{unquote(url.username)}:{unquote(url.password or '')}".encode())
    return UserProxy(url.hostname, port, ((b"Proxy-Authorization", b"Basic " + login),))
