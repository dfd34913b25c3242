from ipaddress import IPv6Address, ip_address

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowlab.schema.addresses import from_text, to_text

seeded = settings(derandomize=True, deadline=None, max_examples=60)
groups = st.lists(st.sampled_from([0, 0, 0, 1, 0xAB, 0xF00, 0xFFFF]), min_size=8, max_size=8)
numbers = st.one_of(
    groups.map(lambda parts: sum(part << 16 * index for index, part in enumerate(parts))),
    st.integers(0, 2**32 - 1).map(lambda number: 0xFFFF << 32 | number),
    st.integers(0, 2**128 - 1),
)


def expected_number(text):
    try:
        address = ip_address(text.strip(" "))
    except (ValueError, AttributeError):
        return None
    return None if "%" in text else int(address) | (0xFFFF << 32 if address.version == 4 else 0)


def parsed_numbers(column):
    packed, valid = from_text(column)
    assert not packed[~valid].any()
    return [int(high) << 64 | int(low) if ok else None for (high, low), ok in zip(packed, valid, strict=True)]


@seeded
@given(st.lists(numbers, max_size=50))
def test_addresses_print_as_the_standard_library_prints_them_and_read_back(values):
    packed = np.array([divmod(value, 1 << 64) for value in values], np.uint64).reshape(-1, 2)
    texts = to_text(packed).to_pylist()
    assert texts == [str(IPv6Address(value).ipv4_mapped or IPv6Address(value)) for value in values]
    assert parsed_numbers(pa.array(texts * 32, pa.string())) == values * 32


def test_only_what_the_standard_library_accepts_is_an_address():
    random = np.random.default_rng(0)
    pieces = [
        "::",
        ":",
        ":",
        "1:",
        "aB:",
        "0:0:0:",
        "ffff",
        "12345",
        ".",
        "1.2.3.4",
        "255.",
        "256",
        "01",
        "7",
    ]
    pieces += [" ", "g", "%1"]
    texts = ["".join(random.choice(pieces, random.integers(0, 8))) for _ in range(30_000)]
    expected = [expected_number(text) for text in texts]
    assert sum(number is not None for number in expected) > 500
    assert parsed_numbers(pa.array(texts)) == expected


@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]
)
def test_every_kind_of_text_column_is_read(kind, copies):
    texts = ["10.0.0.1", None, " ::1 ", "nonsense", "::FFFF:10.0.0.1", "fe80::1%eth0"] * copies
    array = pa.array(texts, kind)
    column = pa.chunked_array([array[1:], array[:0], pa.nulls(2, kind), array[:1]])
    assert parsed_numbers(column) == [expected_number(text) for text in column.to_pylist()]
