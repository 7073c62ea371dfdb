"""The `info` command."""

import json
from pathlib import Path

from helpers import run_cli

import ngramlm


def test_info_reports_model_metadata_and_vocabulary():
    ngramlm.estimate(["A b c", "a b", "b a c a"], lowercase=True).quantize(1).save("m.nlm")
    info = json.loads(run_cli("info", "m.nlm", "--format", "json")[0])
    assert (info["order"], info["ngrams"], info["text"]) == (3, [6, 10, 8], {"lowercase": True})
    assert (info["smoothing"], info["discounts"][0], info["count_of_counts"][2][:2]) == (
        "kneser-ney",
        [0.5, 1, 1.5],
        [7, 1],
    )
    assert [len(codebook) for codebook in info["codebooks"]["log_probs"]] == [2, 2]
    assert info["file_bytes"] == Path("m.nlm").stat().st_size
    assert "kneser-ney" in run_cli("info", "m.nlm")[0]
    assert run_cli("info", "m.nlm", "--vocab")[0].split() == ["<unk>", "<s>", "</s>", "a", "b", "c"]
