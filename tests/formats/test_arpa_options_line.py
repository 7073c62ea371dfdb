"""ARPA output without the `# ngramlm` options line."""

import pytest
from helpers import generate_zipf_lines, save_to_bytes

import ngramlm


def test_save_without_options_line_warns_and_requires_arpa():
    model = ngramlm.estimate(generate_zipf_lines(300, 25), 4, lowercase=True, closed_vocab=True)
    with pytest.warns(ngramlm.NgramWarning, match="must be given these options: `lowercase`, `closed_vocab`") as caught:
        content = save_to_bytes(model, options_line=False)
    assert (len(caught), content) == (1, save_to_bytes(model).partition(b"\n")[2])
    with pytest.raises(ngramlm.UsageError, match="is for ARPA"):
        save_to_bytes(model, "m.nlm", options_line=False)
