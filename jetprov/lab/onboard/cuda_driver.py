"""Loads a fatbin container or PTX text as Tegra's driver does. The exit code is the CUDA error."""

import ctypes
import os
import struct
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

from .cuda_cache import Cache

NO_BINARY, INVALID_PTX, PTX_TOO_NEW, JIT_DISABLED = 209, 218, 222, 223
_PTX, _CUBIN = 1, 2
_LZ4, _ZSTD, _ONE_FAMILY = 0x2000, 0x8000, 0x300000
_SECONDS_A_MEGABYTE = 2.0


class _Image(NamedTuple):
    kind: int
    arch: int
    flags: int
    isa: tuple[int, int]
    options: bytes
    payload: bytes
    size: int


def _images(container: bytes) -> Iterator[_Image]:
    rest = container[16:]
    while rest:
        kind, _, header, padded, packed, pair, minor, major, arch = struct.unpack_from("<HHIQIIHHI", rest)
        flags, _, size = struct.unpack_from("<QQQ", rest, 40)
        start, length = struct.unpack_from("<II", rest, pair) if pair and kind == _PTX else (0, 0)
        payload = rest[header : header + (packed or padded)]
        yield _Image(kind, arch, flags, (major, minor), rest[start : start + length], payload, size)
        rest = rest[header + padded :]


def _text(image: _Image) -> bytes:
    if not image.flags & (_LZ4 | _ZSTD):
        return image.payload
    text, packed = ctypes.create_string_buffer(image.size), len(image.payload)
    if image.flags & _LZ4:
        ctypes.CDLL("liblz4.so.1").LZ4_decompress_safe(image.payload, text, packed, image.size)
    else:
        size = ctypes.c_size_t
        ctypes.CDLL("libzstd.so.1").ZSTD_decompress(text, size(image.size), image.payload, size(packed))
    return text.raw + b"\0"


def _highest_isa(cuda: tuple[int, int]) -> tuple[int, int]:
    major, minor = cuda
    if major == 10:
        return 6, 3 + minor
    return major - 4, minor - 1 if major == 12 and minor > 5 else minor


def _compile(key: bytes, text: bytes, forced: bool) -> int:
    cache = Cache()
    if not forced and cache.holds(key):
        return 0
    if os.environ.get("CUDA_DISABLE_PTX_JIT") == "1":
        return JIT_DISABLED
    if b".version" not in text:
        return INVALID_PTX
    time.sleep(len(text) / 1e6 * _SECONDS_A_MEGABYTE)
    cache.store(key, b"\x7fELF stand-in cubin" + bytes(len(text) // 3))
    return 0


def main(arguments: list[str], cuda: tuple[int, int], sm: int, stamp: str) -> int:
    data = sys.stdin.buffer.read()
    forced = os.environ.get("CUDA_FORCE_PTX_JIT") == "1"
    text, options = data, b""
    if data.startswith(b"\x50\xed\x55\xba"):
        images = list(_images(data))
        if not forced and any(image.kind == _CUBIN and image.arch == sm for image in images):
            return 0
        usable = [
            image
            for image in images
            if image.kind == _PTX and (image.arch == sm if image.flags & _ONE_FAMILY else image.arch <= sm)
        ]
        if not usable:
            return NO_BINARY
        best = max(usable, key=lambda image: image.arch)
        if best.isa > _highest_isa(cuda):
            return PTX_TOO_NEW
        text, options = _text(best), (b"-c" if arguments == ["link"] else b"") + best.options
    return _compile(f"{stamp}HOST64sm_{sm}".encode() + text + b" " + options, text, forced)
