"""Parsing of word lists passed as `vocab`."""

from pathlib import Path

import pytest
from helpers import assert_sums_to_one, run_cli, save_to_bytes, to_reference

import ngramlm

TEXT = ["red fox", "red hen", "fox hen owl"]


def write_word_list(text, name="list"):
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize(
    "text",
    [
        "red fox hen",
        "\nred\tfox hen \r\n\n",
        "red,fox,hen\n",
        "red, fox, hen\n",
        "red,2\nfox,2\nhen,2\n",
        "word;count\r\nred;2\r\nfox;2\r\nhen;2\r\n",
        '"word","count"\n"red",2\n"fox",2\n"hen",2\n',
        ",word,count\n0,red,2\n1,fox,2\n2,hen,2\n",
        '"red"\n"fox"\n"hen"\n',
        "      2 red\n      2 fox\n      1 \n      2 hen\n",
        ";;; comment\nred R EH D\nfox(2) F AA K S\nhen HH EH N\n",
        "red\nred(2)\nfox\nhen\n",
        "red 1\nfox 2\nhen 3\n#nonterm_bos 4\n#nonterm:contact 5\n",
    ],
)
@pytest.mark.parametrize("block_size", [8, 1000])
def test_word_list_formats_give_same_vocabulary(text, block_size, monkeypatch):
    expected = save_to_bytes(ngramlm.estimate(TEXT, vocab_size=3))
    monkeypatch.setattr("ngramlm.readers.block_reader.BLOCK_SIZE", max(block_size, 24 * ("," in text or ";" in text)))
    assert save_to_bytes(ngramlm.estimate(TEXT, vocab=write_word_list(text))) == expected


@pytest.mark.parametrize("words", [["ls(1)", "cat(1)"], ["1,000", "2,000"], ["12", "7"], [",", ";", '"']])
@pytest.mark.parametrize("row_template", ["{}\n", "{} 7\n"])
def test_words_resembling_format_syntax_are_preserved(words, row_template):
    model = ngramlm.estimate([" ".join(words)], vocab=write_word_list("".join(map(row_template.format, words))))
    assert sorted(model.vocabulary()[3:]) == sorted(words)


@pytest.mark.parametrize(("text", "cause"), [("RED\nFOX\nHEN\n", "upper case"), ('{"red": 1}\n', "was read as")])
def test_low_coverage_warning_reports_cause(text, cause):
    with pytest.warns(ngramlm.NgramWarning, match=f"covers only 0% of the text's tokens: .*{cause}"):
        ngramlm.count(TEXT, vocab=write_word_list(text))
    with pytest.warns(ngramlm.NgramWarning, match=f"covers only 0% of the model's unigram mass: .*{cause}"):
        ngramlm.estimate(TEXT).prune(vocab="list")
    assert run_cli("count", "--vocab", write_word_list("red\nfox\n"), stdin="\n".join(TEXT))[1] == ""


VOSK_WORDS = ["<eps> 0", "[unk] 1", "red 2", "fox 3", "#0 4"]


@pytest.mark.parametrize("symbol", ["#nonterm:contact", "#1"])
def test_listed_kaldi_symbol_is_kept_if_present_in_text(symbol):
    text, word_list = [f"call {symbol}", "call #0"], ["<eps> 0", "call 1", "#0 2", "#nonterm_bos 3", f"{symbol} 4"]
    with pytest.warns(ngramlm.NgramWarning, match="skipped 3 of Kaldi's symbols"):
        model = ngramlm.estimate(text, vocab=word_list)
    assert save_to_bytes(model) == save_to_bytes(ngramlm.estimate([f"call {symbol}", "call <unk>"]))
    assert ngramlm.estimate(text).prune(vocab=word_list).vocabulary() == model.vocabulary()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--lowercase", "change 2 of the words in --vocab, such as 'RED' to 'red'"),
        ("--raw", "change 1 of the words in --vocab, such as '[noise]' to '[ noise ]'"),
    ],
)
def test_warning_counts_listed_words_that_text_options_change(option, message):
    write_word_list("<UNK> SPN\nRED R EH D\nRED R IY D\nFOX F AA K S\n[noise] NSN\nhen HH EH N\n")
    assert message in run_cli("count", "--vocab", "list", option, stdin="RED FOX hen")[1]
    assert run_cli("count", "--vocab", "list", "--normalize", "nfc", stdin="RED FOX hen")[1] == ""


@pytest.mark.parametrize(
    ("word_list", "expected_words"),
    [
        ("a b c\n", "'a b c'"),
        ("a b c d e f", "'a b c d e' and so on"),
        ("a b\nc d\n", "'a c', one from each line"),
    ],
)
def test_low_coverage_warning_shows_parsed_words(word_list, expected_words):
    Path("list").write_text(word_list)
    with pytest.warns(ngramlm.NgramWarning, match=f"it was read as the words {expected_words}$"):
        ngramlm.estimate(TEXT, vocab="list")


@pytest.mark.parametrize("smoothing", ["kneser-ney", "katz", "witten-bell", "add-k"])
def test_kaldi_word_list_gives_normalized_model(smoothing):
    Path("words.txt").write_text(
        "<eps> 0\r\n<UNK> 1\r\nA 2\r\n\r\n  B\tb iy\r\nABSENT 4\r\n#0 5\r\n<s> 6\r\n</s> 7", "utf-16"
    )
    with pytest.warns(ngramlm.NgramWarning, match="skipped 2 of Kaldi's symbols"):
        model = ngramlm.estimate(["a b c", "b d"], vocab="words.txt", lowercase=True, smoothing=smoothing)
    arpa = to_reference(model)
    assert model.vocabulary() == ["<UNK>", "<s>", "</s>", "b", "a", "absent"]
    assert ("b", "<UNK>") in arpa.log_probs
    assert arpa.probability("absent", ("a",)) > 0
    assert_sums_to_one(arpa)
