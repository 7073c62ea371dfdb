"""Converts input to UTF-8 with LF line ends, finds bytes that are not text, and restores CR line ends for output.

The start of a file decides its line ends, so that the result does not depend on block sizes or on the timing of a pipe.
In a file with LF line ends a lone CR ends no record, because it ends no line for `paste` or `wc -l`.
"""

import codecs
import itertools
import re
from collections.abc import Iterator
from typing import cast

import numpy as np

from ngramlm.util.errors import InputError, UsageError
from ngramlm.util.types import Array

SAMPLE_SIZE = 1 << 20
CR, LF = b"\r\n"
ENCODING_HINT = "name the file's encoding with `encoding`"
NUL_ERROR = "a NUL byte: this is binary data, or UTF-16 that needs `encoding='utf-16-le'` or 'utf-16-be'"
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_INNER_BOM = re.compile(codecs.BOM_UTF8 + b"(?<![^\r\n]...)(?![ \t])")
# Undecodable bytes become a lone surrogate, so that the error is raised later, with a line number.
codecs.register_error("ngramlm.defer", lambda error: ("\udcff", cast(UnicodeDecodeError, error).end))


def detect_encoding(header: bytes, encoding: str | None) -> str:
    """Returns the normalized encoding of a file that starts with `header`. A byte order mark overrides `encoding`."""
    return _BYTE_ORDER_MARKS.get(find_bom(header)) or normalize_encoding_name(encoding or "utf-8").removesuffix("-sig")


def find_bom(header: bytes) -> bytes:
    """Returns the byte order mark at the start of `header`, or b"" if it has none."""
    return next(filter(header.startswith, _BYTE_ORDER_MARKS), b"")


def build_file_error(error: UnicodeError, name: str, line: int, encoding: str | None) -> InputError:
    """Returns the InputError for a file-level decoding error, such as a missing BOM, which bypasses the handler."""
    hint = "specify the byte order, as in utf-16-le" if "BOM" in str(error) else ""
    return InputError(name, line, f"not valid {encoding}: {error}", hint)


def normalize_encoding_name(encoding: str) -> str:
    """Returns the canonical name of a text encoding. `codecs.lookup` alone would also accept codecs such as hex."""
    try:
        "".encode(encoding)
    except LookupError, ValueError:
        raise UsageError(f"unknown encoding {encoding!r}; `encoding` takes a name such as latin-1") from None
    return codecs.lookup(encoding).name


def transcode_to_utf8(chunks: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
    first = next(chunks, b"")
    chunks = itertools.chain([first.removeprefix(find_bom(first))], chunks)
    if (encoding := detect_encoding(first, encoding)) == "utf-8":
        return chunks
    return (text.encode(errors="surrogatepass") for text in codecs.iterdecode(chunks, encoding, "ngramlm.defer"))


def strip_inner_boms(lines: bytes) -> bytes:
    """Removes the byte order marks that `cat` leaves at line starts, except one that is a token by itself."""
    return _INNER_BOM.sub(b"", lines)


def find_invalid_byte(text: bytes, encoding: str | None) -> tuple[int, str, str] | None:
    """Returns `(offset, cause, hint)` for the first NUL or invalid UTF-8 byte, or None."""
    nul = text.find(b"\0")
    try:
        (text if nul < 0 else text[:nul]).decode()
    except UnicodeDecodeError as error:
        return error.start, f"not valid {encoding or 'UTF-8'}", ENCODING_HINT
    return (nul, NUL_ERROR, "") if nul >= 0 else None


def peek_sample(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Returns a sample for `has_cr_line_ends`, and all the chunks. Stops at an LF, whose writer may await a reply."""
    head, size = [], 0
    for chunk in chunks:
        head.append(chunk)
        size += len(chunk)
        if size >= SAMPLE_SIZE or LF in chunk:
            break
    return b"".join(head)[:SAMPLE_SIZE], itertools.chain(head, chunks)


def has_cr_line_ends(sample: bytes, is_json: bool) -> bool:
    """Returns whether the first `SAMPLE_SIZE` bytes of a file contain CR and no LF.

    CR is also white space inside a JSON object, so with `is_json` at least half of the lines must be whole objects.
    """
    if LF in sample or CR not in sample:
        return False
    if not is_json:
        return True
    lines = list(filter(None, map(bytes.strip, sample.splitlines())))
    return 2 * sum(line.startswith(b"{") and line.endswith(b"}") for line in lines) >= len(lines)


def convert_cr_to_lf(text: bytes) -> tuple[bytes, Array]:
    """Replaces each lone CR with LF. Also returns a mask of the lines that ended in a lone CR."""
    data = np.frombuffer(text, np.uint8).copy()
    is_lf = data == LF
    line_ends = np.flatnonzero(is_lf | ((data == CR) & ~np.append(is_lf[1:], False)))
    data[line_ends] = LF
    return data.tobytes(), ~is_lf[line_ends]


def restore_cr(lines: Array, cr_mask: Array) -> Array:
    """Returns a copy of the bytes `lines` in which the lines selected by `cr_mask` end in CR instead of LF."""
    restored = lines.copy()
    restored[np.flatnonzero(lines == LF)[cr_mask]] = CR
    return restored
