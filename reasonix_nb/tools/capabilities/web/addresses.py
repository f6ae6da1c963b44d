"""Decides which addresses a fetch may connect to. Nothing here touches the network."""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_NAT64 = ip_network("64:ff9b::/96")
# Azure's host agent has a public number, and older Pythons call most of the second range global.
_NOT_PUBLIC = ip_network("168.63.129.16/32"), ip_network("192.0.0.0/24")


def is_allowed(host: str, port: int, address: str, listed: Iterable[str] = ()) -> bool:
    """Whether `host`, found at `address`, is public or listed: by name, name:port or network."""
    number = _unwrapped(ip_address(address))
    name = host.casefold().rstrip(".")
    for entry in listed:
        if entry.casefold() in (name, f"[{name}]:{port}" if ":" in name else f"{name}:{port}"):
            return True
        with suppress(ValueError):
            if number in ip_network(entry, strict=False):
                return True
    if isinstance(number, IPv6Address) and (number.is_site_local or number.teredo):
        return False
    special = number.is_multicast or number.is_reserved or any(number in n for n in _NOT_PUBLIC)
    return number.is_global and not special


def _unwrapped(number: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one leads to, if it does."""
    if isinstance(number, IPv4Address):
        return number
    if number in _NAT64:
        return IPv4Address(number.packed[-4:])
    return number.ipv4_mapped or number.sixtofour or number
