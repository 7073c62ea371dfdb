"""Unicode normalization in linear time."""

import itertools
import re
import unicodedata
from typing import Literal

from ngramlm.util.errors import WordError

Form = Literal["NFC", "NFKC", "NFD"]
MAX_COMBINING_MARKS = 256
_POSSIBLE_MARKS = re.compile(rf"(?:[^\w\n]|[\uff9e\uff9f]){{{MAX_COMBINING_MARKS + 1},}}")


def normalize(text: str, form: Form) -> str:
    if text.isascii():
        return text
    # Normalization sorts each run of combining marks, in time quadratic in its length.
    for match in _POSSIBLE_MARKS.findall(text):
        are_marks = (unicodedata.combining(unicodedata.normalize("NFKD", character)[0]) > 0 for character in match)
        if any(is_mark and len(list(run)) > MAX_COMBINING_MARKS for is_mark, run in itertools.groupby(are_marks)):
            raise WordError(f"a run of combining marks exceeds the limit of {MAX_COMBINING_MARKS}", match)
    return unicodedata.normalize(form, text)
