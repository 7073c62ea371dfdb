"""The `alphabet` and `uppercase` options."""

# ruff: noqa: RUF001

import json
import pickle
import string
import unicodedata
import warnings
from pathlib import Path

import pytest
from helpers import load_from_bytes, save_to_bytes
from hypothesis import given
from hypothesis import strategies as st

import ngramlm
from ngramlm import kenlm

UPPER, LOWER = f"'{string.ascii_uppercase}", f"'{string.ascii_lowercase}"
TURKISH = "abcçdefgğhıijklmnoöprsştuüvyz"
TEXT = ["“Don’t go,” she said.", "It costs 5 dollars. She said no!", "* * *", "Un café", "well-known <unk>"]
SENTENCES = ["DON'T GO SHE SAID", "SHE SAID NO", "WELL KNOWN <unk>"]


def write_labels(labels=UPPER, name="vocab.json"):
    labels = ["<pad>", "<s>", "</s>", "<unk>", "|", *labels]
    Path(name).write_text(json.dumps({label: index for index, label in enumerate(labels)}))
    return name


def read_labels(content):
    Path("labels").write_bytes(content if isinstance(content, bytes) else content.encode())
    return ngramlm.estimate(["a"], 1, alphabet="labels").info()["text"]["alphabet"]


def tokenize_line(line, labels, **options):
    model = ngramlm.estimate(["<unk>"], 1, alphabet=write_labels(labels), **options)
    return " ".join(model.token_scores([line])["word"][:-1])


def count_ngrams(text, **options):
    return dict(ngramlm.count(text, 3, **options).items())


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"[PAD]": 0, "[UNK]": 1, "|": 2, "b": 3, "a": 4, "\'": 5}', "'ab"),
        ('\ufeff{"eng": {"<pad>": 0, "a": 1, "-": 2}}', "-a"),
        ('{"a": 0, "b": 1}'.encode("utf-16"), "ab"),
        ('["_", "a", " "]', "a"),
        ('{"labels": ["", "⁇", " ", "a"], "is_bpe": false}', "a"),
        ("\ufeff# Each line is a label.\r\n#\r\n \r\na\r\n\\#\r\n'\r\n# The end.\r\n", "#'a"),
        ("<blk> 0\n▁ 1\na 2\n# 3\n7 4\n  5\n#0 6\n#1 7\n", "#7a"),
        ("| 94802\nE 51860\nA 38431\n' 1023\n", "'AE"),
        ("[PAD]\n<blank>\n<space>\na\n#", "#a"),
        ("-\n|\nA\n", "A"),
        ("a\ne\u0301\n", "ae\u0301"),
    ],
)
def test_label_file_formats(content, expected):
    assert read_labels(content) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"eng": {"a": 0}, "fra": {"b": 0}}', r"2 languages: 'eng, fra'.*jq \.eng"),
        ("<blk> 0\n▁the 1\na 2\n", "label '▁the' has several characters.*`tokenizer`"),
        ('{"version": "1.0", "model": {"vocab": {"a": 0}}}', "`tokenizer`"),
        (b"\n\x0e\n\x05<unk>\x15\x00\x00\x80\xbf", "not UTF-8.*`tokenizer`"),
        ('{"a": 0,\n"b"}', "labels:2: invalid JSON"),
        ('["a", "\\ud800"]', "not valid text"),
        ("<pad>\n|\n", "lists no letters"),
        ("", "lists no letters"),
    ],
)
def test_invalid_label_file_is_rejected(content, message):
    with pytest.raises(ngramlm.InputError, match=message):
        read_labels(content)


@pytest.mark.parametrize(
    ("labels", "line", "expected"),
    [
        (UPPER, "Hello, wor\u00adld—it’s (so)\u00a0ﬁne…🙂\ufe0f", "HELLO WORLD IT'S SO FINE"),
        (UPPER, "'Go,' he said; ‘don`t’ ''rock'n'roll'' dogs' '", "GO HE SAID DON'T ROCK'N'ROLL DOGS"),
        (UPPER, "(<unk>), a", "<unk> A"),
        (LOWER, "Well-Known İzmir", "well known izmir"),
        (LOWER[1:], "don't", "don t"),
        (f"{LOWER[1:]}’", "don't 'go'", "don’t go"),
        (f"{LOWER[1:]}ʼ", "don't 'go' ʼa", "donʼt go ʼa"),
        (f"{LOWER}-", "well\u2011known - so--on", "well-known so on"),
        (LOWER, "R&D $ € % \uff05 a+b", "r d a b"),
        (f"{LOWER}&.", "'R&D.' ok", "r&d. ok"),
        (LOWER + UPPER, "McCoy ﬁne Straße", "McCoy fine Strasse"),
        (f"{LOWER}I", "It IS", "it is"),
        (UPPER, "Straße STRAẞE", "STRASSE STRASSE"),
        (f"{UPPER}ß", "Straße STRAẞE", "STRAßE STRAßE"),
        (f"{UPPER}ẞ", "Straße", "STRAẞE"),
        (LOWER, "Straße", "strasse"),
        (f"{LOWER}ß", "STRAẞE", "straße"),
        (TURKISH, "IRMAK İzmir", "ırmak izmir"),
        ("AIİKMRZ", "ırmak izmir", "IRMAK İZMİR"),
        (f"{LOWER}ıéèàñõ", "It", "it"),
        ("οδςσ", "ΟΔΟΣ", "οδος"),
        ("οδσ", "ΟΔΟΣ", "οδοσ"),
        (f"{LOWER}é", "CAFE\u0301", "café"),
        ([*LOWER, "e\u0301"], "CAFÉ", "cafe\u0301"),
        (unicodedata.normalize("NFD", "한"), "한!", unicodedata.normalize("NFD", "한")),
        ("\u0958\u093e", "\u0915\u093c\u093e।", "\u0958\u093e"),
        ("今日は", "今日、は。", "今日 は"),
    ],
)
def test_text_is_mapped_to_labels(labels, line, expected):
    assert tokenize_line(line, labels) == expected


def test_language_and_case_options_refine_alphabet():
    assert tokenize_line("Irmak", f"{LOWER}ıéèàñõ", language="tr") == "ırmak"
    assert tokenize_line("McCoy", LOWER + UPPER, lowercase=True) == "mccoy"
    assert tokenize_line("Straße", f"{UPPER}ß", uppercase=True) == "STRAßE"
    assert tokenize_line("well-known, sir", f"{LOWER}-,", raw=True) == "well-known, sir"


@pytest.mark.parametrize("word", ["5", "x²", "café", "да", "$5", "a\ufffdb"])
def test_word_outside_alphabet_is_skipped_in_training_and_oov_in_scoring(word):
    with pytest.warns(ngramlm.NgramWarning) as caught:
        model = ngramlm.estimate(["a b", f"c {word}"], 2, alphabet=write_labels())
    [message] = [str(warning.message) for warning in caught if "skipped" in str(warning.message)]
    assert "skipped 1 of 2 sentences" in message
    assert message.endswith(f"the word {word!r} on line 2")
    assert "c" not in model
    assert model.score(f"a {word} b") == model.score("a <unk> b")


def test_skipping_every_sentence_is_an_error():
    with pytest.raises(ngramlm.InputError, match=r":2: no text is left: skipped 2 of 2 sentences.*'да'"):
        ngramlm.count(["...", "да", "no 1"], alphabet=write_labels())


@pytest.mark.parametrize("chars", [False, True])
def test_training_equals_training_on_normalized_sentences(chars):
    expected, options = count_ngrams(SENTENCES, chars=chars), {"alphabet": write_labels(), "raw": True, "chars": chars}
    with pytest.warns(ngramlm.NgramWarning, match="skipped 2 of 5 sentences.*'5' on line 2"):
        assert count_ngrams(TEXT, **options) == expected
    assert count_ngrams([json.dumps({"text": "\n".join(TEXT)})], field="text", **options) == expected
    assert count_ngrams(["\n\n".join(line.replace(" ", "\n") for line in TEXT)], paragraphs=True, **options) == expected
    assert count_ngrams([f"u{index} {line}" for index, line in enumerate(TEXT)], ids=True, **options) == expected


def test_token_lists_and_pretokenized_training_text_are_mapped():
    expected, alphabet = count_ngrams(["A B"]), write_labels()
    assert count_ngrams(['{"t": ["a", ",", "b"]}', '{"t": ["c", "1"]}'], field="t", alphabet=alphabet) == expected
    assert count_ngrams(["a , b", "c 1"], pretokenized=True, alphabet=alphabet) == expected


def test_long_line_is_skipped_whole_under_memory_budget():
    line = "a b " * 600_000
    Path("text").write_text(f"{line}1\nc\n")
    assert count_ngrams("text", alphabet=write_labels(), memory="512M") == count_ngrams(["C"])


@given(st.lists(st.text("aB'’-é1 .\u00a0ß", max_size=10), max_size=12), st.booleans())
def test_trained_tokens_are_labels_and_mapping_is_idempotent(lines, chars):
    options = {"alphabet": write_labels(f"{UPPER}-"), "chars": chars}
    counts = ngramlm.count([*lines, "a"], 1, **options)
    kept_lines = [line for line in lines if set(line) & set("aBß") and not set(line) & set("é1")]
    assert counts["</s>"] == len(kept_lines) + 1
    words = [word for (word,), _ in counts.items() if word not in ("<s>", "</s>", "<space>")]
    assert set("".join(words)) <= set(f"{UPPER}-")
    assert chars or count_ngrams(words, **options) == count_ngrams(words)


def test_word_list_is_mapped_and_filtered():
    Path("words").write_text("hello\ncafé\nthere\n")
    with pytest.warns(ngramlm.NgramWarning, match="skipped 1 of the words in `vocab`.*'café'"):
        model = ngramlm.estimate(["Hello, you"], alphabet=write_labels(), vocab="words")
    assert [word in model for word in ("hello", "there", "you", "café")] == [True, True, False, False]


def test_counts_file_stores_alphabet():
    ngramlm.count(TEXT[:2], alphabet=write_labels(), raw=True).save("counts")
    Path("vocab.json").unlink()
    assert count_ngrams(TEXT[2:], counts="counts") == count_ngrams(SENTENCES)


def test_counts_without_options_are_mapped_only_word_for_word():
    assert count_ngrams(None, counts=ngramlm.count(["a b,"]), alphabet=write_labels()) == count_ngrams(["A B"])
    for line, message in (("a b1", "'b1' of the counts has a character outside"), ("a-b", "split"), ("a ,", "delete")):
        with pytest.raises(ngramlm.NgramError, match=message):
            ngramlm.count(counts=ngramlm.count([line]), alphabet="vocab.json")


@pytest.mark.parametrize("file_name", ["m.nlm", "m.arpa"])
def test_stored_model_needs_no_label_file(file_name):
    content = save_to_bytes(ngramlm.estimate(TEXT, alphabet=write_labels(), raw=True), file_name)
    load_from_bytes(content, alphabet=write_labels(UPPER[::-1], "reordered.json"))
    with pytest.raises(ngramlm.UsageError, match="`alphabet` contradicts"):
        load_from_bytes(content, alphabet=write_labels(LOWER))
    model, expected = load_from_bytes(content), ngramlm.estimate(SENTENCES)
    assert model.score("‘Don’t!’") == pytest.approx(expected.score("DON'T"), abs=1e-5)
    assert model.predict("“Don’t go,” she", 1)[0][0] == "SAID"
    assert model.generate(prompt="“Don’t go,”", temperature=0)[0].startswith("DON'T GO SHE SAID")


@pytest.mark.parametrize("options", [{}, {"raw": True, "language": "de"}, {"chars": True, "space": "<sp>"}], ids=str)
def test_kenlm_binary_requires_alphabet_only_for_untokenized_text(options):
    model = ngramlm.estimate(TEXT, alphabet=write_labels(), uppercase=True, **options)
    content = save_to_bytes(load_from_bytes(save_to_bytes(model, "m.trie")), "m.bin")
    expected = pytest.approx(model.score("Go!"), abs=1e-5)
    assert load_from_bytes(content).score("G O" if "chars" in options else "GO", pretokenized=True) == expected
    assert load_from_bytes(content, alphabet="vocab.json", **options).score("Go!") == expected
    with pytest.raises(ngramlm.NgramError, match=r"made with .*`alphabet`"):
        load_from_bytes(content).score("Go!")
    with pytest.raises(ngramlm.NgramError, match=r"another .*`alphabet`"):
        load_from_bytes(content, alphabet=write_labels(f"{UPPER}-"), **options)


@pytest.mark.parametrize("file_name", ["m.nlm", "m.arpa", "m.bin", "m.trie"])
def test_kenlm_interface_scores_decoder_words_verbatim(file_name):
    ngramlm.estimate(TEXT, alphabet=write_labels(), raw=True).save(file_name)
    model, expected = kenlm.Model(file_name), ngramlm.estimate(SENTENCES)
    assert [word in model for word in ("GO", "GO'", "'")] == [True, False, False]
    assert model.score("DON'T GO' ' SHE") == pytest.approx(expected.score("DON'T <unk> <unk> SHE"), abs=1e-5)


@pytest.mark.parametrize("raw", [False, True])
def test_prediction_prefix_keeps_apostrophe_and_ends_at_punctuation(raw):
    model = ngramlm.estimate(["I don't go", "I done it", "I done it"], alphabet=write_labels(), raw=raw)
    completions = [model.predict(text, 1, prefix=True)[0][0] for text in ("I don", "I don’", "I done,")]
    assert completions == ["DONE", "DON'T", "IT"]


@pytest.mark.parametrize(("chars", "expected"), [(False, [1, 1, 3, -1]), (True, [1, 1, 1, 3, 3, -1])])
def test_token_table_maps_tokens_to_original_words(chars, expected):
    model = ngramlm.estimate(["a"], alphabet=write_labels(), chars=chars)
    assert model.token_scores(["- a-b * c"])["word_index"].tolist() == expected


def test_pickled_model_finds_relative_label_file(monkeypatch):
    ngramlm.estimate(["a"], alphabet=write_labels()).save("m.bin")
    content = pickle.dumps(ngramlm.load("m.bin", alphabet="vocab.json"))
    monkeypatch.chdir("..")
    assert "a" in pickle.loads(content)


def test_filter_rejects_general_model_without_alphabet():
    with pytest.raises(ngramlm.NgramError, match="different tokens"):
        ngramlm.estimate(["a"], alphabet=write_labels()).filter_scores(["a,"], against=ngramlm.estimate(["A"]))


def test_mixing_requires_equal_alphabets():
    first, second, other = (
        ngramlm.estimate([line], alphabet=write_labels(labels))
        for line, labels in (("a", "AB"), ("b", "BA"), ("a", "A"))
    )
    assert "b" in ngramlm.mix([first, second], [0.5, 0.5])
    with pytest.raises(ngramlm.NgramError, match=r"labels 'AB'; model 2 has `alphabet` with .* 'A'"):
        ngramlm.mix([first, other], [0.5, 0.5])


def test_uppercase_keeps_special_tokens():
    with warnings.catch_warnings(action="error"):
        counts = count_ngrams(["<s> Straße (<unk>) </s>"], uppercase=True, raw=True)
    assert counts == count_ngrams(["STRASSE ( <unk> )"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"uppercase": True, "lowercase": True}, "`uppercase` or `lowercase`, not both"),
        ({"uppercase": True, "normalize": "ccnet"}, "not both"),
        ({"alphabet": "vocab.json", "lowercase": True}, "`lowercase` contradicts `alphabet`"),
        ({"alphabet": "vocab.json", "normalize": "ccnet"}, "`alphabet` conflicts"),
        ({"alphabet": "vocab.json", "token_offset": 100}, "`alphabet` conflicts"),
        ({"lowercase": True, "language": "de"}, "`language` needs `raw`"),
    ],
)
def test_conflicting_options_are_rejected(options, message):
    write_labels()
    with pytest.raises(ngramlm.UsageError, match=message):
        ngramlm.count(["a"], **options)


def test_tatweel_is_deleted():
    assert tokenize_line("جميـــل", "جميل") == "جميل"


def test_kenlm_binary_needs_no_alphabet_to_generate_or_for_pretokenized_text():
    ngramlm.estimate(["Don’t go."], 2, alphabet=write_labels()).save("m.trie")
    model = ngramlm.load("m.trie")
    assert model.generate(temperature=0) == ["DON'T GO"]
    assert list(ngramlm.tokenize(["GO ON"], model, pretokenized=True)) == ["GO ON"]
    with pytest.raises(ngramlm.NgramError, match="made with `alphabet`"):
        model.generate(prompt="go")


def test_mix_error_says_to_supply_the_alphabet_of_a_kenlm_binary():
    model = ngramlm.estimate(["go"], 2, alphabet=write_labels())
    model.save("m.trie")
    with pytest.raises(ngramlm.NgramError, match=r"model 1 has `alphabet` \(.*give it again\); model 2"):
        ngramlm.mix([ngramlm.load("m.trie"), model], [0.5, 0.5])
