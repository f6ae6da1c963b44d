"""Decides which addresses a fetch may connect to. Nothing here touches the network."""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_NAT64 = ip_network("64:ff9b::/96")
# Azure's host agent has a public address, and older Pythons call most of the second range global.
_NOT_PUBLIC = ip_network("168.63.129.16/32"), ip_network("192.0.0.0/24")


def is_allowed(host: str, port: int, address: str, allowlist: Iterable[str] = ()) -> bool:
    """Whether `host`, resolved to `address`, is public or allowed by name, name:port or network."""
    ip = _unwrap_ipv4(ip_address(address))
    name = host.casefold().rstrip(".")
    for entry in allowlist:
        if entry.casefold() in (name, f"[{name}]:{port}" if ":" in name else f"{name}:{port}"):
            return True
        with suppress(ValueError):
            if ip in ip_network(entry, strict=False):
                return True
    if isinstance(ip, IPv6Address) and (ip.is_site_local or ip.teredo):
        return False
    special = ip.is_multicast or ip.is_reserved or any(ip in n for n in _NOT_PUBLIC)
    return ip.is_global and not special


def _unwrap_ipv4(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address embedded in an IPv6 one, if any; otherwise the address itself."""
    if isinstance(ip, IPv4Address):
        return ip
    if ip in _NAT64:
        return IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour or ip
