"""A second implementation of the stream, which follows docs/stream.md and takes its dtypes from that page."""

import math
import re
import struct
import zlib
from pathlib import Path

SPEC = (Path(__file__).resolve().parents[2] / "docs/stream.md").read_text()
DTYPES = {
    name: (int(number), int(elements), int(size))
    for name, number, elements, size in re.findall(r"^\| `(\w+)` \| (\d+) \| (\d+) \| (\d+) \|$", SPEC, re.M)
}
NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
TEXT, ARRAY = 8, 9
FRAME = 262144


def size_of(dtype, shape):
    _, elements, size = DTYPES[dtype]
    return math.prod(shape) // elements * size


def padded(data):
    return data + bytes(-len(data) % 64)


def string(text, length="<I"):
    return struct.pack(length, len(text.encode())) + text.encode()


def value(kind, content):
    """An array's content is (type, items)."""
    if kind == ARRAY:
        return struct.pack("<IQ", content[0], len(content[1])) + b"".join(value(content[0], x) for x in content[1])
    return string(content, "<Q") if kind == TEXT else struct.pack("<" + NUMBERS[kind], content)


def frame(tag, index, offset, data):
    return struct.pack("<4sIQQ40x", tag, index, offset, len(data)) + padded(data)


def encode(tensors, keys=None, scales=None, checksums=False, part=(0, 0, 0)):
    """tensors: {name: (dtype, shape, bytes or None)}; keys: {name: (type, content)};
    scales: {name: (scale's name, tile rows, tile columns)}; part: (part, parts, fingerprint)."""
    keys, scales = keys or {}, scales or {}
    manifest = struct.pack("<II", len(keys), len(tensors))
    for name, (kind, content) in keys.items():
        manifest += string(name) + struct.pack("<I", kind) + value(kind, content)
    for name, (dtype, shape, data) in tensors.items():
        flags = (data is not None) | 2 * (name in scales)
        manifest += string(name) + struct.pack(f"<HBB{len(shape)}Q", DTYPES[dtype][0], flags, len(shape), *shape)
        if name in scales:
            manifest += struct.pack("<IQQ", list(tensors).index(scales[name][0]), *scales[name][1:])
    manifest = padded(manifest)
    preamble = struct.pack(
        "<8sIIQIIQ16xI", b"\x89CKS\r\n\x1a\n", 1, checksums, len(manifest), *part, zlib.crc32(manifest)
    )
    records = [preamble, struct.pack("<I", zlib.crc32(preamble)), manifest]
    payloads = [data or b"" for _, _, data in tensors.values()]
    for index, data in enumerate(payloads):
        records += [frame(b"DATA", index, at, data[at : at + FRAME]) for at in range(0, len(data), FRAME)]
    sums = b"".join(struct.pack("<I", zlib.crc32(data)) for data in payloads if checksums)
    return b"".join(records) + frame(b"END!", 0, 0, sums)
