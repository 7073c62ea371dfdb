"""Edits the schema in a Parquet footer, to preserve what a round trip through Arrow loses.

No Arrow type has both the range and the precision of INT96, so it is read and written as FIXED_LEN_BYTE_ARRAY(12),
whose pages are identical. Legacy list layouts and annotations such as ENUM also differ only in the footer.

Field ids are those of https://github.com/apache/parquet-format/blob/master/src/main/thrift/parquet.thrift
"""

import copy
import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from ngramlm.readers.parquet import thrift

_MAGIC = b"PAR1"
_TRAILER_SIZE = 8  # The footer's length, and the magic number.
_SCHEMA, _ROW_GROUPS, _KEY_VALUE_METADATA = 2, 4, 5  # FileMetaData
_TYPE, _TYPE_LENGTH, _REPETITION, _NAME, _CHILD_COUNT, _CONVERTED_TYPE = range(1, 7)  # SchemaElement
_COLUMNS, _COLUMN_METADATA, _PATH = 1, 3, 3  # RowGroup, ColumnChunk, ColumnMetaData
_KEY, _VALUE = 1, 2  # KeyValue

_TYPE_NAMES = ("BOOLEAN", "INT32", "INT64", "INT96", "FLOAT", "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY")
_INT96, _FIXED_LEN_BYTE_ARRAY, _INT96_SIZE = 3, 7, 12
_REQUIRED, _REPEATED = 0, 2
_DECIMAL = 5


@dataclass
class SchemaNode:
    element: thrift.Struct
    children: list[SchemaNode]
    codec: str | None = None  # Set only for a leaf of a file that has rows.

    @property
    def name(self) -> str:
        return str(self.element[_NAME], errors="replace")

    @property
    def physical_type(self) -> str | None:
        return None if self.children or _TYPE not in self.element else _TYPE_NAMES[self.element[_TYPE]]

    @property
    def is_struct(self) -> bool:
        return bool(self.children) and _CONVERTED_TYPE not in self.element and self.repetition != _REPEATED

    @property
    def is_integer_decimal(self) -> bool:
        return self.element.get(_CONVERTED_TYPE) == _DECIMAL and self.physical_type in ("INT32", "INT64")

    @property
    def repetition(self) -> int:
        return int(self.element.get(_REPETITION, _REQUIRED))


type LeafPath = tuple[str, ...]


def list_leaves(nodes: list[SchemaNode], prefix: LeafPath = ()) -> list[tuple[LeafPath, SchemaNode]]:
    """Returns the path and the node of each leaf column under `nodes`, in file order."""
    leaves = []
    for node in nodes:
        path = (*prefix, node.name)
        leaves += [(path, node)] if node.physical_type else list_leaves(node.children, path)
    return leaves


def match_columns(
    output: SchemaNode, source: SchemaNode, prefix: LeafPath = ()
) -> Iterator[tuple[LeafPath, SchemaNode, SchemaNode]]:
    """Yields `(parent path, output node, source node)` for each list, map or leaf that the output copies.

    Columns are matched by index, since a job only appends columns, or replaces a null column with a struct.
    """
    for output_child, source_child in zip(output.children, source.children, strict=False):
        if not output_child.is_struct:
            yield prefix, output_child, source_child
        elif source_child.children:
            yield from match_columns(output_child, source_child, (*prefix, output_child.name))


def read_footer(file: IO[bytes]) -> bytes:
    """Returns the serialized FileMetaData of a file that pyarrow has validated."""
    file.seek(-_TRAILER_SIZE, os.SEEK_END)
    size = int.from_bytes(file.read(4), "little")
    file.seek(-_TRAILER_SIZE - size, os.SEEK_END)
    return file.read(size)


def parse_schema(footer: bytes) -> SchemaNode:
    def build_node() -> SchemaNode:
        element = next(elements)
        return SchemaNode(element, [build_node() for _ in range(element.get(_CHILD_COUNT, 0))])

    elements = iter(thrift.read_struct(io.BytesIO(footer), _SCHEMA)[_SCHEMA][1])
    return build_node()


def declare_int96_as_binary(footer: bytes) -> bytes:
    """Returns a metadata-only Parquet file in whose schema each INT96 leaf is FIXED_LEN_BYTE_ARRAY(12)."""
    stream = io.BytesIO(footer)
    metadata = thrift.read_struct(stream, _SCHEMA)
    for element in metadata[_SCHEMA][1]:
        if element.get(_TYPE) == _INT96:
            element[_TYPE] = _FIXED_LEN_BYTE_ARRAY
            element.set_field(_TYPE_LENGTH, thrift.I32, _INT96_SIZE)
    return _MAGIC + _add_trailer(thrift.encode_struct(metadata).removesuffix(b"\0") + stream.read())


def restore_schema(output: SchemaNode, source: SchemaNode) -> None:
    """Copies into `output` each declaration of `source` under which the output's pages decode to the same values."""
    for _, output_node, source_node in match_columns(output, source):
        if _describe_pages(output_node) == _describe_pages(source_node):
            output_node.element, output_node.children = copy.deepcopy((source_node.element, source_node.children))
            continue
        for (_, leaf), (_, source_leaf) in zip(list_leaves([output_node]), list_leaves([source_node]), strict=True):
            if _get_storage_type(leaf) == _get_storage_type(source_leaf):
                element = copy.deepcopy(source_leaf.element)
                element[_NAME], element[_REPETITION] = leaf.element[_NAME], leaf.repetition
                leaf.element = element


def replace_schema(file_tail: bytes, root: SchemaNode, arrow_schema: bytes) -> bytes:
    """Returns `file_tail`, which ends with a footer, with the schema `root` and the ARROW:schema `arrow_schema`."""
    footer = read_footer(io.BytesIO(file_tail))
    metadata = thrift.read_struct(io.BytesIO(footer))
    metadata[_SCHEMA] = thrift.STRUCT, list(_flatten_schema(root))
    leaves = list_leaves(root.children)
    for row_group in metadata[_ROW_GROUPS][1]:
        for chunk, (path, leaf) in zip(row_group[_COLUMNS][1], leaves, strict=True):
            chunk[_COLUMN_METADATA][_TYPE] = leaf.element[_TYPE]
            chunk[_COLUMN_METADATA][_PATH] = thrift.BINARY, [name.encode() for name in path]
    for entry in metadata[_KEY_VALUE_METADATA][1]:
        if entry[_KEY] == b"ARROW:schema":
            entry[_VALUE] = arrow_schema
    return file_tail[: -_TRAILER_SIZE - len(footer)] + _add_trailer(thrift.encode_struct(metadata))


def _add_trailer(footer: bytes) -> bytes:
    return footer + len(footer).to_bytes(4, "little") + _MAGIC


def _flatten_schema(node: SchemaNode) -> Iterator[thrift.Struct]:
    yield node.element
    for child in node.children:
        yield from _flatten_schema(child)


def _get_storage_type(leaf: SchemaNode) -> tuple[int, int | None]:
    """Returns the physical type and the length of a leaf, treating INT96 as FIXED_LEN_BYTE_ARRAY(12)."""
    physical_type = leaf.element[_TYPE]
    if physical_type == _INT96:
        return _FIXED_LEN_BYTE_ARRAY, _INT96_SIZE
    return physical_type, leaf.element[_TYPE_LENGTH] if physical_type == _FIXED_LEN_BYTE_ARRAY else None


def _describe_pages(node: SchemaNode, repetitions: tuple[int, ...] = ()) -> list[tuple[object, ...]]:
    """Returns each leaf's storage type, and the repetitions that determine its definition and repetition levels."""
    if node.repetition != _REQUIRED:
        repetitions = (*repetitions, node.repetition)
    if node.physical_type:
        return [(_get_storage_type(node), repetitions)]
    return [description for child in node.children for description in _describe_pages(child, repetitions)]
