"""Runs the recipes in docs/recipes.md that need optional dependencies."""

import io
import json
import math
from pathlib import Path

import kenlm_calls as calls
import numpy as np
import pandas as pd
import pytest
import sentencepiece
from helpers import ENVIRONMENT, ROOT, TEST, TRAIN, run_cli, run_recipe

import ngramlm


@pytest.fixture(autouse=True)
def link_sample_corpora():
    Path("sample_corpora").symlink_to(ROOT / "sample_corpora")


def test_pyctcdecode_recipe_corrects_acoustic_errors():
    labels = ["<pad>", "<s>", "</s>", "<unk>", *"|ETAONIHSRDLUMWCFGYPBVK'XJQZ"]  # As in wav2vec2-base-960h.
    Path("vocab.json").write_text(json.dumps({label: labels.index(label) for label in sorted(labels)}))
    expected, top_labels = "DON'T|HEAT|THE|OIL", "DON'T|BEAT|THE|AIL"
    frames = np.full((len(expected), len(labels)), 1e-9)
    for text, probability in [(expected, 0.4), (top_labels, 0.6)]:
        frames[range(len(text)), list(map(labels.index, text))] += probability
    np.save("logits.npy", np.log(frames))
    assert run_recipe("From raw text to pyctcdecode") == "DON'T HEAT THE OIL\n"
    expected_words = "<s> </s> <unk> HEAT THE OIL IN A PAN DON'T BURN IT STIR SHE SAID THEN ADD"
    assert sorted(ngramlm.load("lm.arpa").vocabulary()) == sorted(expected_words.split())

    run_cli("quantize", "lm.arpa", "-o", "lm.bin")
    options = {"unigrams": ngramlm.load("lm.bin").vocabulary()}
    beams = calls.call_real_kenlm(calls.decode_beams, "lm.bin", np.log(frames).tolist(), options, labels)
    assert beams[0][0] == "DON'T HEAT THE OIL"


def test_datasets_recipe_keeps_in_domain_rows_with_their_scores(monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "HF_DATASETS_CACHE", str(Path("cache").absolute()))
    rows = [line.split(" ", 1) for line in run_recipe("Filtering with Hugging Face datasets").splitlines()]
    lines = TEST.read_text().splitlines()
    assert [text for _, text in rows] == lines
    assert [float(score) for score, _ in rows] == pytest.approx(ngramlm.estimate(TRAIN).filter_scores(lines), rel=1e-5)


def test_published_model_recipe_matches_kenlm_perplexity():
    sentencepiece.SentencePieceTrainer.train(input=TRAIN, model_prefix="en.sp", vocab_size=90, minloglevel=2)
    processor = sentencepiece.SentencePieceProcessor("en.sp.model")

    def encode_pieces(line):
        return " ".join(processor.encode(line, out_type=str))

    run_cli(
        "estimate", "-n", 5, "-o", "en.arpa.bin", stdin="\n".join(map(encode_pieces, TRAIN.read_text().splitlines()))
    )
    kept_record = json.loads(run_recipe("Filtering with a published KenLM model"))
    (expected,) = calls.call_real_kenlm(
        calls.compute_perplexities, "en.arpa.bin", [encode_pieces(kept_record["text"].lower())]
    )
    assert (kept_record["id"], kept_record["ppl"]) == (1, pytest.approx(expected, rel=1e-4))


def test_surprisal_recipe_matches_model_scores():
    bits = pd.read_csv(io.StringIO(run_recipe("Surprisal into pandas")), index_col=[0, 1]).bits
    model = ngramlm.estimate(TRAIN, 5, chars=True)
    assert bits[1].sum() == pytest.approx(-model.score("heat the zebra", eos=False) * math.log2(10))
    assert bits[0, 0] == pytest.approx(-model.score("heat", eos=False) * math.log2(10))
    assert pd.DataFrame(model.scores(["a", "b", "c"])._asdict()).shape == (3, 4)


def test_query_table_round_trips_words_through_pandas(recipes):
    words = ['"', "null", "NA", '"a', "#", "'"]
    output = run_cli("query", recipes, "--format", "table", "--no-eos", stdin=" ".join(words))[0]
    assert pd.read_csv(io.StringIO(output), sep="\t", keep_default_na=False).word.tolist() == words


def test_moore_lewis_recipe_keeps_in_domain_rows(monkeypatch):
    Path("random-bytes").write_bytes(np.random.default_rng(0).bytes(4096))  # An exported function seeds `shuf`.
    monkeypatch.setitem(ENVIRONMENT, "BASH_FUNC_shuf%%", '() { command shuf --random-source=random-bytes "$@"; }')
    assert "kept 20 of 102 records" in run_recipe("Moore-Lewis selection")
    sample, pool = Path("sample.txt").read_text().splitlines(), pd.read_parquet("pool")
    assert len(sample) == len(TEST.read_text().splitlines())
    assert set(sample) <= set(pool.text)
    assert set(ngramlm.load("general.nlm").vocabulary()) == {"<s>", "</s>", "<unk>", *" ".join(sample).split()}
    # The sample is random, so a few rows of the other domain may be kept. Selection at random would keep 8 of them.
    assert len(pd.read_parquet("best/fables.parquet")) <= 4


def test_nemo_recipe_writes_offset_token_ids():
    sentencepiece.SentencePieceTrainer.train(input=TRAIN, model_prefix="tokenizer", vocab_size=90, minloglevel=2)
    assert "must be given these options: --tokenizer, --token-offset 100" in run_recipe("A model for NeMo")
    first_line, *lines = Path("nemo.arpa").read_text().split("\n")
    tokens = {token for line in lines if "\t" in line for token in line.split("\t")[1].split(" ")}
    ids = sentencepiece.SentencePieceProcessor("tokenizer.model").encode(TRAIN.read_text().splitlines())
    assert first_line == "\\data\\"
    assert tokens == {"<s>", "</s>", "<unk>", *(chr(token_id + 100) for line in ids for token_id in line)}
