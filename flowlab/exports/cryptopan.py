"""Crypto-PAn (Xu, Fan, Ammar and Moon, ICNP 2002) on whole arrays of addresses."""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from flowlab.kernels.compiled import Array
from flowlab.schema.addresses import IPV4_PREFIX

KEY_BYTES = 32
_BLOCK = 16


def pseudonyms(packed: Array, key: bytes) -> Array:
    """Addresses that share a prefix of n bits still do. Both arrays are packed as in `base.addresses`."""
    is_ipv4 = (packed[:, 0] == 0) & (packed[:, 1] >> np.uint64(32) == IPV4_PREFIX)
    octets = packed.astype(">u8").view(np.uint8)
    for rows, first_octet in ((is_ipv4, 12), (~is_ipv4, 0)):
        octets[rows, first_octet:] ^= _flips(octets[rows, first_octet:], key)
    return octets.view(">u8").astype(np.uint64)


def _flips(octets: Array, key: bytes) -> Array:
    """A bit flips if AES makes a leading 1 of the bits before it, filled up with the secret pad."""
    cipher = Cipher(algorithms.AES(key[:_BLOCK]), modes.ECB()).encryptor()
    pad = np.frombuffer(cipher.update(key[_BLOCK:]), np.uint8)
    blocks, flips = np.tile(pad, (len(octets), 1)), np.zeros_like(octets)
    for position in range(8 * octets.shape[1]):
        octet, bit = divmod(position, 8)
        encrypted = np.frombuffer(cipher.update(blocks.tobytes()), np.uint8)
        flips[:, octet] |= (encrypted[::_BLOCK] & 0x80) >> bit
        blocks[:, octet] ^= (blocks[:, octet] ^ octets[:, octet]) & (0x80 >> bit)
    return flips
