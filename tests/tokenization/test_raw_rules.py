"""Version 2 of the raw rules, and the stability of models and counts that were stored under version 1."""

# ruff: noqa: RUF001

import pytest
from helpers import ROOT, load_from_bytes, save_to_bytes

import ngramlm
from ngramlm import kenlm

GOLDEN_DIRECTORY, INPUT_CASES = ROOT / "tests/data/golden", ROOT / "tests/data/input-cases"
TURKISH, TURKISH_OPTIONS = "Irmak İzmir’de", {"raw": True, "language": "tr", "lowercase": True}
VERSION_1_TOKENS = ["irmak", "i\u0307zmir’de", "</s>"]


def count_words(text, **options):
    counts = ngramlm.count(text, 1, **options)
    return {word: count for (word,), count in counts.items() if word not in ("<s>", "</s>")}


def get_tokens(model, text):
    return model.token_scores([text])["word"].tolist()


def test_raw_folds_apostrophes():
    assert count_words(INPUT_CASES / "apostrophes.txt", raw=True) == {"I": 2, "don't": 2, "know": 2, ".": 2}
    assert count_words(["’'"], raw=True, chars=True) == {"'": 2}
    assert count_words(["’ '"], lowercase=True) == {"’": 1, "'": 1}


def test_apostrophes_survive_prediction_and_generation():
    model = ngramlm.estimate(["She didn’t say ‘no’ to the dogs’ owner"], 4, raw=True)
    assert model.predict("She didn’", 1, prefix=True)[0][0] == "didn't"
    assert model.generate(temperature=0) == ["She didn't say 'no' to the dogs' owner"]


@pytest.mark.parametrize("language", ["tr", "az"])
@pytest.mark.parametrize("options", [{"raw": True}, {"raw": True, "pretokenized": True}, {}], ids=str)
def test_turkic_language_converts_dotted_and_dotless_i(language, options):
    text = INPUT_CASES / "turkish.txt"
    assert count_words(text, language=language, lowercase=True, **options) == {"izmir": 2, "ırmak": 2}
    assert count_words(text, language=language, uppercase=True, **options) == {"İZMİR": 2, "IRMAK": 2}


def test_turkic_lowercase_accepts_decomposed_capital_i():
    assert count_words(["I\u0307zmir"], language="tr", lowercase=True) == {"izmir": 1}


@pytest.mark.parametrize("title", ["M.", "MM.", "Mme.", "Mlle.", "Dr.", "Pr.", "Mgr."])
@pytest.mark.parametrize("space", [" ", "\u00a0"], ids=ascii)
@pytest.mark.parametrize("chars", [False, True])
def test_french_title_ends_no_sentence(title, space, chars):
    lines = [f"{title}{space}Dupont a vu {title}{space}Durand. Il prend le TRAM. Il part.", f"Merci {title}", "Oui."]
    assert ngramlm.count(lines, 1, raw=True, language="fr", chars=chars)["</s>"] == 3 + 1 + 1


@pytest.mark.parametrize(
    ("version", "expected"), [(1, "Il voit M . </s> Dupont . </s>"), (2, "Il voit M . Dupont . </s>")]
)
def test_french_model_keeps_its_sentence_boundaries(version, expected):
    assert (
        get_tokens(ngramlm.load(GOLDEN_DIRECTORY / f"raw-{version}-fr.arpa"), "Il voit M. Dupont.") == expected.split()
    )


@pytest.mark.parametrize("suffix", ["nlm", "arpa", "trie"])
@pytest.mark.parametrize(
    "transform",
    [
        lambda model: model,
        lambda model: model.prune(size=6),
        lambda model: model.quantize(),
        lambda model: ngramlm.mix([model, model], [0.5, 0.5]),
    ],
    ids=["convert", "prune", "quantize", "mix"],
)
def test_version_1_model_keeps_its_tokens(suffix, transform):
    model = transform(ngramlm.load(GOLDEN_DIRECTORY / f"raw-1-tr.{suffix}", **TURKISH_OPTIONS))
    for file_name in ("m.nlm", "m.arpa", "m.bin"):
        assert get_tokens(load_from_bytes(save_to_bytes(model, file_name), raw=True), TURKISH) == VERSION_1_TOKENS


def test_kenlm_interface_converts_case_by_stored_version():
    version_1, version_2 = (kenlm.Model(GOLDEN_DIRECTORY / f"raw-{version}-tr.trie") for version in (1, 2))
    assert "Irmak" in version_1
    assert "Irmak" in version_2
    assert "irmak" not in version_2


def test_text_added_to_version_1_counts_uses_version_1():
    counts = ngramlm.count([TURKISH], counts=GOLDEN_DIRECTORY / "raw-1-tr.counts", **TURKISH_OPTIONS)
    assert [counts[token] for token in VERSION_1_TOKENS] == [2, 2, 2]
    assert b'"raw_rules": 1' in save_to_bytes(counts)


def test_options_line_without_version_means_version_1():
    arpa = (GOLDEN_DIRECTORY / "raw-1-tr.arpa").read_bytes().replace(b', "raw_rules": 1', b"")
    assert b"raw_rules" not in arpa
    assert get_tokens(load_from_bytes(arpa), TURKISH) == VERSION_1_TOKENS


def test_versions_cannot_be_combined():
    models = [ngramlm.load(GOLDEN_DIRECTORY / f"raw-{version}-tr.nlm") for version in (1, 2)]
    with pytest.raises(ngramlm.NgramError, match=r"model 1 has `raw` \(with version 1 of its rules"):
        ngramlm.mix(models, [0.5, 0.5])
    with pytest.raises(ngramlm.InputError, match=r"other text options.*version 1 of its rules"):
        ngramlm.count(counts=[GOLDEN_DIRECTORY / "raw-1-tr.counts", ngramlm.count([TURKISH], 2, **TURKISH_OPTIONS)])


def test_french_initial_ends_no_sentence():
    sentences = ngramlm.tokenize(["J.-P. Sartre lit le Prof. É. Zola. Il dort."], raw=True, language="fr")
    assert list(sentences) == ["J . - P . Sartre lit le Prof . É . Zola .", "Il dort ."]
