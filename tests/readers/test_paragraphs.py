"""Reading paragraphs as records."""

import json

import pytest
from helpers import run_cli

import ngramlm
from ngramlm.readers import block_reader


def count_ngrams(text, **options):
    return dict(ngramlm.count(text, 3, **options).items())


@pytest.mark.parametrize("block_size", [7, 64, 1 << 19])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("blank_line", [" \t", "\u00a0", " \u3000\u00a0 "], ids=ascii)
def test_wrapped_paragraphs_match_unwrapped_lines(blank_line, newline, block_size, monkeypatch):
    monkeypatch.setattr(block_reader, "BLOCK_SIZE", block_size)
    wrapped = (
        f"{blank_line}\n\n  Mr.\nKnightley came\n\u00a0in. She\nleft.\n \t\n\nThe end\ncame\n{blank_line}\nat last"
    )
    with open("book.txt", "w", encoding="utf-8-sig", newline=newline) as file:
        file.write(wrapped)
    unwrapped = ["Mr. Knightley came in. She left.", "The end came", "at last"]
    assert count_ngrams("book.txt", raw=True, paragraphs=True) == count_ngrams(unwrapped, raw=True)
    model = ngramlm.estimate(unwrapped, raw=True)
    assert model.scores("book.txt", paragraphs=True).log10_prob.tolist() == model.scores(unwrapped).log10_prob.tolist()
    document = json.dumps({"text": wrapped.replace("\n", newline)})
    assert count_ngrams([document], raw=True, paragraphs=True, field="text") == count_ngrams(unwrapped, raw=True)


def test_no_break_space_is_not_paragraph_separator_in_pretokenized_text():
    assert ngramlm.count(["a", "\u00a0", "b"], paragraphs=True, pretokenized=True)["a", "\u00a0", "b"] == 1


def test_filter_keeps_whole_paragraphs_and_errors_report_line():
    ngramlm.estimate(["a b c d"]).save("m.nlm")
    assert run_cli("filter", "m.nlm", "--paragraphs", "--keep", 2, stdin="a b\r\nc d\r\n\r\nx\ny\n\n\na\nb")[0] == (
        "a b\r\nc d\r\n\r\na\nb\n\n"
    )
    for options in ([], ["--raw"]):
        errors = run_cli("count", "--paragraphs", *options, stdin="a\nb\n\nc\n\nd <s> e\n", status=1)[1]
        assert "<stdin>:6:" in errors
    assert (
        "<stdin>:2: under the text options" in run_cli("count", "--raw", stdin="One. Two.\nA x<s>y b.\n", status=1)[1]
    )
