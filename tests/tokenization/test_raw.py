"""Raw text tokenization (per UAX #29, and English and German punctuation rules) and CCNet normalization."""

import json
import math
import unicodedata
import warnings

import pytest
from helpers import load_from_bytes, save_to_bytes
from hypothesis import given
from hypothesis import strategies as st

import ngramlm
from ngramlm.tokenization import segmentation

BOOK = """Mr. Knightley, a sensible man, came in. "Is it late?" said Emma.
It was not; the U.S. mail, too, had come. Emma, however, didn't care!
"""
TOKENIZED = [
    "Mr . Knightley , a sensible man , came in .",
    '" Is it late ? " said Emma .',
    "It was not ; the U.S . mail , too , had come .",
    "Emma , however , didn't care !",
]


def tokenize_sentences(text, read_options=None, **options):
    """Returns each sentence of `text` as a string of space-separated tokens."""
    model = ngramlm.estimate(["a"], 1, **options)
    words = model.token_scores([text], **read_options or {})["word"]
    return [sentence.strip() for sentence in " ".join(words).split("</s>")[:-1]]


def count_ngrams(text, **options):
    return dict(ngramlm.count(text, 3, **options).items())


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (BOOK, {}, TOKENIZED),
        ("A well-known sum: 1,000.50 (or 3%).", {}, ["A well - known sum : 1,000.50 ( or 3 % ) ."]),
        ("Dr. Smith left. She stayed.", {"lowercase": True}, ["dr . smith left .", "she stayed ."]),
        ("Am 3. Mai kam er. Ja.", {"language": "de"}, ["Am 3 . Mai kam er .", "Ja ."]),
        ("今日は晴れ。明日は雨。", {}, ["今 日 は 晴 れ 。", "明 日 は 雨 。"]),
        ("She left.\u00a0He\u2003stayed\u200bon.\u3000", {}, ["She left .", "He stayed on ."]),
        (unicodedata.normalize("NFD", "Un café. Voilà."), {}, ["Un café .", "Voilà ."]),
        ("<s> The <unk>, or <UNK>. It ends. </s>", {}, ["The <unk> , or <unk> .", "It ends ."]),
        ("<s>Glued.</s>", {}, ["Glued ."]),
        ("Go. No", {"chars": True}, ["G o .", "N o"]),
        ("\u00a0", {}, [""]),
    ],
)
def test_raw_tokenization_matches_expected_sentences(text, options, expected):
    assert [line.replace("<UNK>", "<unk>") for line in tokenize_sentences(text, raw=True, **options)] == expected


def test_raw_model_matches_pretokenized_model():
    raw_model, pretokenized_model = ngramlm.estimate(BOOK.splitlines(), raw=True), ngramlm.estimate(TOKENIZED)
    assert save_to_bytes(raw_model).partition(b"\n")[2] == save_to_bytes(pretokenized_model)
    assert save_to_bytes(raw_model).startswith(b'# ngramlm {"raw": true, "raw_rules": 2}\n')
    for model in (
        raw_model,
        load_from_bytes(save_to_bytes(raw_model)),
        load_from_bytes(save_to_bytes(raw_model, "m.nlm")),
    ):
        sentence_scores = pretokenized_model.scores(TOKENIZED).log10_prob
        assert model.scores(BOOK.splitlines()).log10_prob == pytest.approx(
            sentence_scores.reshape(2, 2).sum(axis=1), abs=1e-4
        )
        assert model.scores(TOKENIZED, pretokenized=True).log10_prob == pytest.approx(sentence_scores, abs=1e-4)
    report = raw_model.perplexity(BOOK.splitlines())
    assert (report.sentences, report.characters) == (4, len(BOOK))
    assert report.bits_per_character == pytest.approx(-report.log10_prob * math.log2(10) / len(BOOK))


def test_raw_model_rejects_rule_and_library_version_mismatch(monkeypatch):
    arpa = save_to_bytes(ngramlm.estimate([BOOK], raw=True))
    with pytest.raises(ngramlm.InputError, match="`raw_rules` version is not supported"):
        load_from_bytes(arpa.replace(b'"raw_rules": 2', b'"raw_rules": 3'))
    monkeypatch.setitem(segmentation.LIBRARIES, "sentencex", "0.1")
    segmentation._import_library.cache_clear()
    with pytest.raises(ngramlm.NgramError, match=r"needs sentencex 0\.1"):
        load_from_bytes(arpa).score("a")


text_fragments = st.sampled_from(
    ["Mr.", "He", "left", ".", "?", '"', "(", ")", "'", "1.", "é", "。", " ", " ", "\u00a0", "-"]
)


@given(st.lists(st.lists(text_fragments, max_size=12).map("".join), min_size=1, max_size=6))
def test_tokenization_is_lossless_and_independent_of_adjacent_lines(lines):
    model = ngramlm.estimate(["a"], 1, raw=True)
    batch_table = model.token_scores(lines)
    for index, line in enumerate(lines):
        line_tokens = model.token_scores([line])["word"].tolist()
        assert batch_table["word"][batch_table["record"] == index].tolist() == line_tokens
        assert "".join(line_tokens).replace("</s>", "") == "".join(line.split())


@pytest.mark.parametrize("space", segmentation.UNICODE_SPACES, ids=ascii)
def test_chars_keeps_any_space_before_period(space):
    assert tokenize_sentences(f"B{space}. No", raw=True, chars=True) == [f"B {space} .".strip(), "N o"]


@pytest.mark.parametrize("options", [{}, {"chars": True}])
def test_windowed_segmentation_of_long_line_matches_separate_lines(options, monkeypatch):
    """The run time of sentencex is quadratic in the input length, so the window size must be bounded."""
    chunks = [f'Mr. Knightley had {n}\u00a0cats. "Is it late? Is it dark? Come in," said Emma.' for n in range(2000)]
    chunks[1000] = "It went " + "on and on with Mr. Weston " * 2000 + "to the end."
    expected = count_ngrams(chunks, raw=True, **options)
    library, window_sizes = segmentation._import_library("sentencex"), []
    segment = library.segment
    monkeypatch.setattr(
        library, "segment", lambda language, text: window_sizes.append(len(text)) or segment(language, text)
    )
    line = " ".join(chunks)
    assert count_ngrams([line], raw=True, **options) == expected
    assert max(window_sizes) <= 10_000
    assert sum(window_sizes) < 1.5 * len(line)
    assert count_ngrams(["\n".join(chunks)], raw=True, paragraphs=True, **options) == expected


def test_long_text_preserves_record_boundaries():
    lines = [f"Line {index} ends. Then é" + "\u00a0more" * (5000 if index == 700 else 0) for index in range(3000)]
    scores = ngramlm.estimate(["a"], 1, raw=True).scores([*lines, "", "\u00a0", "\u00a0", "x"])
    assert scores.tokens.tolist() == [8] * 700 + [5008] + [8] * 2299 + [1, 1, 1, 2]


def test_predict_continues_last_sentence_and_generate_detokenizes():
    model = ngramlm.estimate([BOOK], raw=True)
    assert model.predict("He left. Emma, however", 1)[0][0] == ","
    assert model.predict("He left. Emma, how", 1, prefix=True)[0][0] == "however"
    assert model.predict("He left. Emma", 3) == model.predict("Emma", 3)
    assert model.predict("Emma, however, didn'", 1, prefix=True)[0][0] == "didn't"
    character_model = ngramlm.estimate([BOOK], raw=True, chars=True)
    assert character_model.generate(prompt="He left. She came. It", max_words=0) == ["He left. She came. It"]
    line = 'She said: "a well-known cat (or two), isn\'t it?" and left!'
    assert ngramlm.estimate([line], 4, raw=True).generate(temperature=0) == [line]
    assert ngramlm.estimate(["今日は晴れ。"], raw=True).generate(temperature=0) == ["今日は晴れ。"]


def test_attached_punctuation_warns_once():
    with pytest.warns(ngramlm.NgramWarning, match="punctuation is attached to words.*`raw`") as caught:
        ngramlm.count(["Emma, said she, was Emma and she was right"] * 5)
    assert len(caught) == 1
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ngramlm.count(TOKENIZED * 5)
        ngramlm.count([BOOK] * 5, raw=True)


@pytest.mark.parametrize("language", ["xx", "ger", "tr"])
def test_unsupported_language_warns_on_estimate_but_not_on_load(language):
    with pytest.warns(ngramlm.NgramWarning, match=f"no rules for the language '{language}'"):
        model = ngramlm.estimate([BOOK], raw=True, language=language)
    with warnings.catch_warnings(action="error"):
        assert load_from_bytes(save_to_bytes(model)).info()["text"]["language"] == language


@pytest.mark.parametrize("language", ["en", "ar", "de", "es", "fr", "hi", "it", "ja", "pt", "ru", "ta"])
def test_supported_language_triggers_no_warning(language):
    with warnings.catch_warnings(action="error"):
        ngramlm.count(["a"], raw=True, language=language)


def test_space_option_sets_word_separator_token():
    assert tokenize_sentences("ab c", chars=True, space="|") == ["a b | c"]
    assert tokenize_sentences("ab c", chars=True, space="") == ["a b c"]
    for space, expected in (("|", "ab c"), ("", "abc")):
        model = load_from_bytes(save_to_bytes(ngramlm.estimate(["ab c"], chars=True, space=space)))
        assert model.generate(temperature=0) == [expected]


# The expected values are the output of CCNet's normalization function.
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Crème BRÛLÉE, 12 € ", "creme brulee, 00 €"),
        ("one\ntwo\tthree\r\nfour \n five", "onetwothreefour five"),
        ("\u00a0\u201cHi\u201d\u2014it\u2019s\u2026\u3000", '"hi" - it\'s...'),
        ("\uff11\u0662\u00b2\uff0e\u3010x\u3011\x7f\x9f", "00\u00b2. [x]"),
        ("ΦΩΣ\nΦΩΣ", "φωςφως"),
        ("İ 한 \u2329", "i \u1112\u1161\u11ab <"),
    ],
)
def test_ccnet_normalization_matches_reference_output(text, expected):
    assert tokenize_sentences(text, normalize="ccnet") == [expected]
    assert tokenize_sentences(json.dumps({"t": text}), {"field": "t"}, normalize="ccnet") == [expected]


def test_ccnet_collapses_spaces_around_deleted_word():
    assert tokenize_sentences("\x7f a \n b \u0301", normalize="ccnet", chars=True) == ["a <space> b"]


def test_ccnet_treats_each_file_line_as_document():
    for newline in (b"\n", b"\r\n", b"\r"):
        with open("text", "wb") as file:
            file.write(b"u1\tA 1\tB".join([b"", newline, newline]))
        assert count_ngrams("text", normalize="ccnet", ids=True) == count_ngrams(["a 0b"] * 2)
