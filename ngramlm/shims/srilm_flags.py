"""The flags that have the same meaning in several of SRILM's programs."""

from typing import Any

from ngramlm.shims.arguments import ShimParser, make_number_parser
from ngramlm.text.vocabulary import SPECIALS, UNK

_FLAGS: dict[str, dict[str, Any]] = {
    "-map-unk": {"metavar": "WORD", "default": SPECIALS[UNK], "help": "the unknown word (default: <unk>)"},
    "-no-sos": {"action": "store_true", "help": "do not add <s> to sentences"},
    "-no-eos": {"action": "store_true", "help": "do not add </s> to sentences"},
    "-prune": {"type": make_number_parser(float), "metavar": "THRESHOLD", "help": "prune by relative entropy"},
    "-minprune": {"type": int, "default": 2, "metavar": "N", "help": "the lowest order to prune (default: 2)"},
    "-write-lm": {"metavar": "FILE", "help": "write the model in ARPA format"},
    "-write-vocab": {"metavar": "FILE", "help": "write the vocabulary"},
}


def add_shared_flags(parser: ShimParser, *flags: str) -> None:
    for flag in flags:
        parser.add_argument(flag, **_FLAGS[flag])
