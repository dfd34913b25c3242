"""Ports, hosts, columns and attempt categories as people write them. Each parser raises ValueError."""

import re
from collections.abc import Collection, Iterable
from ipaddress import IPv4Network, IPv6Network, ip_interface

from flowlab.base.errors import did_you_mean
from flowlab.labels.language.clauses import Network, plain_mac
from flowlab.labels.language.pack import ATTEMPT_CATEGORIES

NAME = r"[A-Za-z_][\w-]*"
MAX_TEXT = 200
MAX_HOSTS = 500_000

_NOT_ATTEMPTED = ("", "false", "no", "-1")


def parse_port(text: str) -> int:
    """Decimal, or hexadecimal as in UNSW-NB15. A spreadsheet's '.0' is passed over."""
    written = re.fullmatch(r"([0-9]{1,9})(?:[.,]0{1,2})?|0x([0-9a-f]{1,4})", text, re.IGNORECASE)
    if not written or int(written[1] or 0) > 0xFFFF:
        raise ValueError(f"{text!r} is not a port. Write a number from 0 to 65535.")
    return int(written[1]) if written[1] else int(written[2], 16)


def parse_port_range(text: str) -> tuple[int, int]:
    low, dash, high = text.replace("\u2013", "-").partition("-")
    try:
        ends = parse_port(low.strip()), parse_port((high if dash else low).strip())
    except ValueError:
        raise ValueError(f"{text!r} is not a port (0 to 65535) or a range such as 1024-65535.") from None
    if ends[0] > ends[1]:
        raise ValueError(f"the range {text} runs backwards. Write {ends[1]}-{ends[0]}.")
    return ends


class HostSets(dict[str, tuple[Network, ...]]):
    """A pack's named sets. Sets can name sets, so their uses are counted as YAML's aliases are."""

    _hosts_used = 0

    def parse(self, text: str) -> tuple[Network, ...]:
        """An address, a CIDR block or the name of a set."""
        if text not in self and re.fullmatch(NAME, text):
            cure = did_you_mean(text, self) if self else "Define it under 'hosts'."
            raise ValueError(f"there is no host set {text!r}. {cure}")
        networks = self[text] if text in self else (parse_network(text),)
        self._hosts_used += len(networks)
        if self._hosts_used > MAX_HOSTS:
            raise ValueError(f"with its sets written out, the pack is over the limit of {MAX_HOSTS:,} hosts.")
        return networks


def union(sets: Iterable[tuple[Network, ...]]) -> tuple[Network, ...]:
    return tuple(dict.fromkeys(network for networks in sets for network in networks))


def parse_network(text: str) -> Network:
    try:
        written = ip_interface(text)
    except ValueError:
        raise ValueError(
            f"{text!r} is not an address. Write it like 192.168.10.50 or 192.168.10.0/24, with no port."
        ) from None
    network = written.network
    if int(written) != int(network.network_address):
        raise ValueError(f"{text} is not the start of its block. Write {network}, or {written.ip} alone.")
    if isinstance(network, IPv6Network) and (mapped := network.network_address.ipv4_mapped):
        return IPv4Network((mapped, network.prefixlen - 96))
    return network


def parse_mac(text: str) -> str:
    if (address := plain_mac(text)) is None:
        raise ValueError(f"{text!r} is not a MAC address. Write it like dc:a6:32:c9:e4:90.")
    return address


def parse_column(name: str, known: Collection[str]) -> str:
    if name not in known:
        raise ValueError(
            f"there is no column {name!r}. {did_you_mean(name, known)} "
            "If it is another tool's column, list it under 'extra_columns'."
        )
    return name


def parse_attempted(text: str) -> str | None:
    """A category by name or by its number in Liu et al., or true or false."""
    word = text.lower()
    numbered = {str(number): name for number, name in enumerate(ATTEMPT_CATEGORIES)}
    if word in _NOT_ATTEMPTED:
        return None
    if word in ("true", "yes"):
        return "unspecified"
    if numbered.get(word, word) not in ATTEMPT_CATEGORIES:
        raise ValueError(f"{text!r} is not a category of attempt. {did_you_mean(text, ATTEMPT_CATEGORIES)}")
    return numbered.get(word, word)


def parse_name(text: str) -> str:
    """A label, a family or an id, which will be printed and stored."""
    name = " ".join(text.split())
    if len(name) > MAX_TEXT or re.search(r"[\x00-\x1f\x7f-\x9f]", name):
        raise ValueError(f"{name[:40]!r} cannot be a name. Use up to {MAX_TEXT} printable characters.")
    return name
