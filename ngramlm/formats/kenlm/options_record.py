"""Encodes a model's options in the six padding bytes of a KenLM header, which KenLM ignores."""

import zlib

from ngramlm.model.traits import ModelConfig
from ngramlm.tokenization.options import REQUIRED_DIGEST_BITS, TextOptions, compute_options_digest

RECORD_SIZE = 6
_TAG = 0b10011  # Other padding is not a record. `build_binary` writes zeros.
_UPPERCASE_TAG = 0b10100  # With this tag, the case bit must be set, and means `uppercase` instead of `lowercase`.
# Field widths in bits, from the lowest bit of a little-endian integer. The remaining bits are a checksum.
_FIELD_BITS = {
    "no_bos": 1,
    "no_eos": 1,
    "case": 1,
    "tag": 5,
    "normalize": 2,
    "chars": 1,
    "keep_spaces": 1,
    "raw_rules": 2,  # 0 without `raw`.
    "unnormalized": 1,
    "required": 3,  # An index into _REQUIRED_NAMES.
    "value_kind": 2,  # An index into _VALUE_KINDS.
    "value": 16,
}
_CHECKSUM_SHIFT = sum(_FIELD_BITS.values())
_NORMALIZE = (None, "nfc", "nfkc", "ccnet")
_VALUE_KINDS = (None, "token_offset", "language", "space")
_REQUIRABLE = ("language", "space", "tokenizer", "alphabet")
# Below 6, there is a bit for each of the first three options. `space` and `tokenizer` conflict, which frees 6 and 7.
_REQUIRED_NAMES = (
    "",
    "language",
    "space",
    "language,space",
    "tokenizer",
    "language,tokenizer",
    "alphabet",
    "space,alphabet",
)


def encode(traits: ModelConfig) -> bytes:
    """Returns the record, which is all zeros for default options.

    The record has space for the value of one option. Any other is recorded as required, and its value only as a digest.
    """
    options, stored = traits.text, traits.text.to_dict()
    if not stored and traits.normalized:
        return bytes(RECORD_SIZE)
    values = {name: _encode_value(name, stored[name]) for name in _VALUE_KINDS if name and name in stored}
    kind = next((name for name, value in values.items() if value is not None), None)
    omitted = {name: stored[name] for name in _REQUIRABLE if name in stored and name != kind}
    required, digest = (
        options.parse_required() if options.required else (list(omitted), compute_options_digest(omitted))
    )
    fields = {
        "no_bos": not options.bos,
        "no_eos": not options.eos,
        "case": options.lowercase or options.uppercase,
        "tag": _UPPERCASE_TAG if options.uppercase else _TAG,
        "normalize": _NORMALIZE.index(options.normalize),
        "chars": options.chars,
        "keep_spaces": options.keep_spaces,
        "raw_rules": options.raw_rules if options.raw else 0,
        "unnormalized": not traits.normalized,
        "required": _REQUIRED_NAMES.index(",".join(required)),
        "value_kind": _VALUE_KINDS.index(kind),
        "value": (kind and values[kind]) or 0,
    }
    packed = 0
    for name, width in reversed(_FIELD_BITS.items()):
        packed = packed << width | fields[name]
    return (packed | (_compute_checksum(packed) ^ digest) << _CHECKSUM_SHIFT).to_bytes(RECORD_SIZE, "little")


def decode(record: bytes) -> ModelConfig:
    """Returns the recorded configuration, or the defaults for other padding. Raises ValueError for invalid options."""
    checksum, packed = divmod(int.from_bytes(record, "little"), 1 << _CHECKSUM_SHIFT)
    digest, fields = checksum ^ _compute_checksum(packed), {}
    for name, width in _FIELD_BITS.items():
        packed, fields[name] = divmod(packed, 1 << width)
    is_uppercase = fields["tag"] == _UPPERCASE_TAG and fields["case"] == 1
    if not (fields["tag"] == _TAG or is_uppercase) or (digest and not fields["required"]):
        return ModelConfig()
    stored: dict[str, object] = {name: bool(fields[name]) for name in ("chars", "keep_spaces")}
    stored["uppercase" if is_uppercase else "lowercase"] = bool(fields["case"])
    stored |= {"bos": not fields["no_bos"], "eos": not fields["no_eos"], "normalize": _NORMALIZE[fields["normalize"]]}
    if fields["raw_rules"]:
        stored |= {"raw": True, "raw_rules": fields["raw_rules"]}
    if kind := _VALUE_KINDS[fields["value_kind"]]:
        stored[kind] = _decode_value(kind, fields["value"])
    if required := _REQUIRED_NAMES[fields["required"]]:
        stored["required"] = f"{required}:{digest:x}"
    return ModelConfig(TextOptions.from_dict(stored), normalized=not fields["unnormalized"])


def _compute_checksum(packed: int) -> int:
    return zlib.crc32(packed.to_bytes(RECORD_SIZE, "little")) % (1 << REQUIRED_DIGEST_BITS)


def _encode_value(name: str, value: int | str) -> int | None:
    """Returns an option's value as 16 bits, or None if it does not fit."""
    if isinstance(value, int):
        return value
    if name == "language":  # Two or three letters, at 5 bits each.
        return sum((ord(letter) & 31) << 5 * index for index, letter in enumerate(value))
    return ord(value or "\0") if len(value.encode("utf-16-le")) <= 2 else None


def _decode_value(name: str, value: int) -> int | str:
    if name == "language":
        return "".join(chr(96 + (value >> shift & 31)) for shift in (0, 5, 10) if value >> shift)
    return chr(value).strip("\0") if name == "space" else value
