"""Coercion and validation of arguments at the public API."""

import numpy as np
import pytest
from helpers import TEST, TRAIN, load_from_bytes, save_to_bytes

import ngramlm


@pytest.mark.parametrize(
    ("input_options", "canonical_options"),
    [
        ({"vocab_pad": 1e5}, {"vocab_pad": 100_000}),
        ({"lowercase": 1, "bos": 0}, {"lowercase": True, "bos": False}),
        ({"order": np.int64(2), "closed_vocab": np.True_}, {"order": 2, "closed_vocab": True}),
        ({"prune": np.array([0, 1]), "smoothing": np.str_("katz")}, {"prune": [0, 1], "smoothing": "katz"}),
        ({"smoothing": "add-k", "k": np.float32(0.5)}, {"smoothing": "add-k", "k": 0.5}),
    ],
)
def test_estimate_coerces_numeric_and_numpy_arguments(input_options, canonical_options):
    content = save_to_bytes(ngramlm.estimate(TRAIN, **input_options), "m.nlm")
    assert content == save_to_bytes(ngramlm.estimate(TRAIN, **canonical_options), "m.nlm")
    assert load_from_bytes(content).order


@pytest.mark.parametrize(
    ("call", "parameter"),
    [
        (lambda model: ngramlm.estimate(TRAIN, vocab_pad=2.5), "vocab_pad"),
        (lambda model: ngramlm.estimate(TRAIN, lowercase="no"), "lowercase"),
        (lambda model: ngramlm.estimate(TRAIN, "3"), "order"),
        (lambda model: ngramlm.estimate(b"text"), "text"),
        (lambda model: ngramlm.estimate(TRAIN, smoothing="kneser_ney"), "smoothing"),
        (lambda model: ngramlm.estimate(TRAIN, discount=0.5), "discount"),
        (lambda model: ngramlm.count(TRAIN, vocab_size=0), "vocab_size"),
        (lambda model: ngramlm.mix("model.nlm", [1]), "models"),
        (lambda model: ngramlm.count(counts=[1]), "counts"),
        (lambda model: ngramlm.mix([model, model], [1]), "weights"),
        (lambda model: ngramlm.fit_weights([], TEST), "models"),
        (lambda model: ngramlm.compare([model], TEST, names=["a", "b"]), "names"),
        (lambda model: ngramlm.train(TRAIN, TEST, resume=True), "resume"),
        (lambda model: model.filter(TEST, "out", max_perplexity=9, encoding="klingon"), "encoding"),
        (lambda model: model.predict_lines(TEST, format="JSON"), "format"),
        (lambda model: model.predict(3), "context"),
        (lambda model: model.generate(top_p=float("nan")), "top_p"),
        (lambda model: model.quantize(17), "bits"),
        (lambda model: model.with_cache(5, weight=1), "weight"),
        (lambda model: model.mixed_with([model]), "others"),
        (lambda model: model.filter(TEST, "out", against="general.nlm", annotate="d"), "against"),
        (lambda model: model.scores(TEST, jobs=0), "jobs"),
    ],
)
def test_invalid_argument_error_names_parameter(call, parameter, recipes):
    with pytest.raises(ngramlm.UsageError, match=f"`{parameter}`") as exc_info:
        call(ngramlm.load(recipes))
    assert "--" not in str(exc_info.value)


def test_type_error_lists_accepted_types():
    with pytest.raises(
        ngramlm.UsageError, match=r"or a list \(each item a string or a path or a list\) or None, not 3"
    ):
        ngramlm.estimate(3)
    with pytest.raises(ngramlm.UsageError, match="strings, paths and lists of tokens, not of int"):
        ngramlm.estimate([1])


def test_unknown_keyword_raises_type_error():
    with pytest.raises(TypeError, match="lowercas"):
        ngramlm.estimate(TRAIN, lowercas=True)


@pytest.mark.parametrize("function", [ngramlm.load, ngramlm.estimate, ngramlm.check])
def test_api_rejects_empty_path(function):
    with pytest.raises(ngramlm.UsageError, match="the path is empty"):
        function("")


def test_estimate_rejects_misspelled_keyword_and_dict_records():
    with pytest.raises(TypeError, match="lowercse"):
        ngramlm.estimate(["a"], lowercse=True)
    with pytest.raises(TypeError, match="not of dict"):
        ngramlm.estimate([{"text": "a b"}])


def test_model_contains_only_vocabulary_words(recipes):
    assert ["pan" in ngramlm.load(recipes), "zebra" in ngramlm.load(recipes)] == [True, False]


def test_api_rejects_list_of_file_names_as_text(recipes):
    model, names = ngramlm.load(recipes), [str(TRAIN), str(TEST)]
    for function in (ngramlm.estimate, ngramlm.count, model.perplexity, lambda text: ngramlm.compare([model], text)):
        with pytest.raises(ngramlm.UsageError, match=r"all name files.*pathlib\.Path.*iter\(names\)"):
            function(names)
    assert model.perplexity(iter(names)).sentences == 2
