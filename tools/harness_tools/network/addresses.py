"""The address rule: what is public, what is private, and what is never reached."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Not public, though some releases of Python call them global. The last is Azure's host agent.
_RESERVED = [
    ip_network(net) for net in ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20", "168.63.129.16")
]


def is_public(text: str) -> bool:
    address = _unwrapped(text)
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return (
        address.is_global
        and not address.is_multicast
        and not any(address in net for net in _RESERVED)
    )


def is_off_limits(text: str) -> bool:
    """Whether no rule or approval opens an address. Clouds hand out keys at link-local ones."""
    address = _unwrapped(text)
    return address.is_link_local or address.is_multicast or address.is_unspecified


def is_loopback(text: str) -> bool:
    return _unwrapped(text).is_loopback


def canonical(host: str) -> str:
    """One spelling for each address, so that `127.1` escapes no rule. A name stays as it is."""
    with suppress(OSError):
        return socket.inet_ntoa(socket.inet_aton(host))
    if ":" in host:
        address = IPv6Address(host)
        return str(address.ipv4_mapped or address)
    return host


def means_here(host: str) -> bool:
    """Whether a host is one of the usual ways to say "the machine that I am on"."""
    return host in ("localhost", "127.0.0.1", "::1", "0.0.0.0") or host.endswith(".localhost")


def _unwrapped(text: str) -> IPv4Address | IPv6Address:
    """The address, or the IPv4 address that it carries."""
    address = ip_address(text)
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
