"""Decodes and encodes Thrift's compact protocol without a schema, so that unknown fields survive a round trip.

https://github.com/apache/thrift/blob/master/doc/specs/thrift-compact-protocol.md
"""

import io
from typing import Any

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT, UUID = range(1, 14)
# Values of these types are kept as bytes. A boolean has a byte of its own only as a list element.
_FIXED_SIZES = {TRUE: 1, FALSE: 1, BYTE: 1, DOUBLE: 8, UUID: 16}


class Struct(dict[int, Any]):
    """Values by field id. A list is `(element_type, elements)`; a boolean is None, since its type is its value."""

    def __init__(self) -> None:
        self.types: dict[int, int] = {}

    def set_field(self, field_id: int, field_type: int, value: Any) -> None:
        self.types[field_id], self[field_id] = field_type, value


def read_struct(stream: io.BytesIO, last_field_id: int | None = None) -> Struct:
    """Reads a struct up to its stop byte, or up to and including the field `last_field_id`."""
    struct, field_id = Struct(), 0
    while field_id != last_field_id and (header := stream.read(1)[0]):
        id_delta, field_type = divmod(header, 16)
        field_id = field_id + id_delta if id_delta else _read_value(stream, I16)
        struct.set_field(field_id, field_type, None if field_type in (TRUE, FALSE) else _read_value(stream, field_type))
    return struct


def encode_struct(struct: Struct) -> bytes:
    chunks, previous_id = [], 0
    for field_id, value in struct.items():
        field_type = struct.types[field_id]
        if 0 < field_id - previous_id < 16:
            chunks.append(bytes([(field_id - previous_id) << 4 | field_type]))
        else:
            chunks.append(bytes([field_type]) + _encode_value(field_id, I16))
        if value is not None:
            chunks.append(_encode_value(value, field_type))
        previous_id = field_id
    return b"".join([*chunks, b"\0"])


def _read_value(stream: io.BytesIO, value_type: int) -> Any:
    if value_type in (I16, I32, I64):
        zigzag = _read_varint(stream)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if value_type == BINARY:
        return stream.read(_read_varint(stream))
    if value_type == STRUCT:
        return read_struct(stream)
    if value_type in (LIST, SET):
        length, element_type = divmod(stream.read(1)[0], 16)
        length = _read_varint(stream) if length == 15 else length
        return element_type, [_read_value(stream, element_type) for _ in range(length)]
    if value_type not in _FIXED_SIZES:
        raise ValueError(f"unsupported Thrift type {value_type}")
    return stream.read(_FIXED_SIZES[value_type])


def _encode_value(value: Any, value_type: int) -> bytes:
    if value_type in (I16, I32, I64):
        return _encode_varint((value << 1) ^ (value >> 63))
    if value_type == BINARY:
        return _encode_varint(len(value)) + bytes(value)
    if value_type == STRUCT:
        return encode_struct(value)
    if value_type in (LIST, SET):
        element_type, elements = value
        header = bytes([min(len(elements), 15) << 4 | element_type])
        length = _encode_varint(len(elements)) if len(elements) >= 15 else b""
        return b"".join([header, length, *(_encode_value(element, element_type) for element in elements)])
    return bytes(value)


def _read_varint(stream: io.BytesIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value |= (byte & 0x7F) << shift
        shift += 7
    return value | byte << shift


def _encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
