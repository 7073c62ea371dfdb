"""Tests the peers' input conventions against a plain-Python reading of their documentation."""

import gzip
import io
import itertools
import os
import random
import re
from collections import Counter

import pytest

import ngramlm
from ngramlm.corpus.numbering import VocabularyBuilder
from ngramlm.corpus.selection import VocabularyOptions
from ngramlm.corpus.word_lists import read_vocabulary
from ngramlm.counting.corpus import CountingConfig, read_corpus
from ngramlm.counting.counter import count_corpus
from ngramlm.counting.spill_buffer import SpillBuffer
from ngramlm.formats.counts.counts_file import write_counts
from ngramlm.readers import block_reader
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.readers.dialects import KENLM_QUERY, LMPLZ, LMPLZ_SKIP_SYMBOLS, SRILM
from ngramlm.storage.budget import Budget
from ngramlm.storage.disk import DiskWorkspace
from ngramlm.tasks.scoring import TextScorer
from ngramlm.tokenization.options import TextOptions
from ngramlm.util.errors import InputError, NgramError


@pytest.fixture
def write_input(tmp_path):
    def write(data, name="input"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


@pytest.fixture
def count_ngrams(tmp_path, write_input, recwarn):
    """Returns a function that counts bytes under a dialect, and returns the lines of the counts file as a dict."""

    def count(text, dialect, order=3, *, counts=None, vocab=None, unk=None, closed=False, spills=False, **options):
        config = CountingConfig(
            None if text is None else write_input(text),
            [] if counts is None else [write_input(counts, "counts")],
            order,
            TextOptions(**options),
            ReaderConfig(unk=unk, dialect=dialect),
            VocabularyOptions(None if vocab is None else write_input(vocab, "vocab")),
            closed,
        )
        budget, workspace, output = Budget(None, 2), DiskWorkspace(tmp_path, 2), io.BytesIO()
        buffer = SpillBuffer(VocabularyBuilder(unk), budget, workspace)
        if spills:
            buffer.spill()
        write_counts(count_corpus(read_corpus(config, buffer), budget, workspace), output, 1, writes_options=False)
        assert not recwarn.list
        rows = (line.split(b"\t") for line in output.getvalue().split(b"\n")[:-1])
        return {ngram: int(count) for ngram, count in rows}

    return count


def count_sentences(sentences, order=3):
    """Returns the n-gram counts of `sentences`, which are given with their markers."""
    sentences = [sentence.split(b" ") for sentence in sentences]
    windows = (words[i : i + n] for words in sentences for n in range(1, order + 1) for i in range(len(words) - n + 1))
    return dict(Counter(map(b" ".join, windows)))


def parse_as_lmplz(text):
    lines = [re.findall(rb"[^\0\t\r ]+", line) for line in text.removesuffix(b"\n").split(b"\n")]
    lines = [[word for word in words if word not in (b"<s>", b"</s>", b"<unk>")] for words in lines]
    return [b" ".join([b"<s>", *words, b"</s>"]) for words in lines]


def parse_as_srilm(text):
    lines = filter(None, (b" ".join(line.split()) for line in text.split(b"\n")))
    return [re.sub(rb"(?<!</s>)$", b" </s>", re.sub(rb"^(?!<s>)", b"<s> ", line)) for line in lines]


UNUSUAL_TEXTS = {
    "blank lines": b"\na b\n\n \t\r\nb\n\n",
    "no final LF": b"a b\nb a",
    "CR only": b"a b\rb c\rc\r",
    "control bytes": b"a\vb c\fd \v e\x01\r\nf\rg\n",
    "invalid UTF-8": b"caf\xe9 \xff\xfe\ncaf\xe8 \xed\xa0\x80\n",
    "UTF-8 BOM": b"\xef\xbb\xbfa b\n\xef\xbb\xbfa a\n",
    "UTF-16 BOM": b"\xff\xfea b\n",
    "aliases": b"<BOS> a <UNK> <EOS>\na <EOS> <BOS> <S> <UNK>\n",
    "JSON": b'{"text": "a b"}\n{"text": "b c"}\n',
    "counts": b"a\t3\nb\t2\nc\t1\n",
    "options line": b'# ngramlm {"lowercase": true}\nA\n',
    "ARPA": b"\\data\\\nngram 1=1\n\n\\1-grams:\n-1\ta\n",
    "Parquet": b"PAR1\x15\x04 a\n",
    "attached punctuation": b"a, a b, b\n" * 20,
    "long token": b"a " + b"x" * (3 << 20) + b" b\n",
}


@pytest.mark.parametrize("name", UNUSUAL_TEXTS)
@pytest.mark.parametrize(("dialect", "parse"), [(LMPLZ, parse_as_lmplz), (SRILM, parse_as_srilm)])
def test_text_is_read_verbatim(count_ngrams, dialect, parse, name):
    assert count_ngrams(UNUSUAL_TEXTS[name], dialect) == count_sentences(parse(UNUSUAL_TEXTS[name]))


def test_lmplz_splits_compressed_text_at_nul(count_ngrams):
    assert count_ngrams(gzip.compress(b"a\0b\0\n"), LMPLZ) == count_sentences([b"<s> a b </s>"])


@pytest.mark.parametrize("token", ["<s>", "</s>", "<unk>"])
def test_lmplz_rejects_special_tokens(count_ngrams, token):
    with pytest.raises(InputError) as raised:
        count_ngrams(f"a\rb\n\n{token} c\n".encode(), LMPLZ)
    assert raised.value.line == 3
    assert token in raised.value.problem
    assert "--skip_symbols" in raised.value.problem


@pytest.mark.parametrize("spills", [False, True])
def test_lines_longer_than_a_block_keep_their_ngrams(count_ngrams, monkeypatch, spills):
    monkeypatch.setattr(block_reader, "BLOCK_SIZE", 64)
    pieces = [b"a ", b"b\v", b"c\0", b"d\r", b"\f ", b"<s> ", b"</s> ", b"<unk> ", b"<UNK> ", b"\xff ", b"\n"]
    text = b"".join(random.Random(1).choices(pieces, [40] * 10 + [1], k=3000))
    assert count_ngrams(text, LMPLZ_SKIP_SYMBOLS, spills=spills) == count_sentences(parse_as_lmplz(text))


def test_srilm_adds_only_missing_markers(count_ngrams):
    text = b"<s> a b </s>\n<s> a\nb </s>\n\n<s> </s>\n<s>\n</s>\nc\n"
    assert count_ngrams(text, SRILM) == count_sentences(parse_as_srilm(text))


def test_srilm_markers_inside_a_line_end_a_sentence(count_ngrams):
    expected = count_sentences(b"<s> %b </s>" % word for word in [b"a", b"b", b"c", b"d"])
    assert count_ngrams(b"<s> <s> a </s> <s> b <s> c </s> d\n", SRILM) == expected


@pytest.mark.parametrize(
    ("unk", "expected"),
    [
        (None, b"<s> a <unk> <UNK> <unk> </s>"),
        ("<UNK>", b"<s> a <unk> <UNK> <UNK> </s>"),
        ("oov", b"<s> a <unk> <UNK> oov </s>"),
    ],
)
def test_srilm_maps_only_unlisted_words_to_unk(count_ngrams, unk, expected):
    counts = count_ngrams(b"a <unk> <UNK> b\n", SRILM, vocab=b"a\n<UNK>\n<unk>\n", unk=unk)
    assert counts == count_sentences([expected])


def test_srilm_vocabulary_has_the_first_field_of_each_line(count_ngrams):
    counts = count_ngrams(b"a b\n", SRILM, 1, vocab=b"<eps> 0\n\n #0 b\n[unk]\na(2) x\n<s>\n\xff", closed=True)
    assert counts == {b"<s>": 1, b"</s>": 1, b"<eps>": 0, b"#0": 0, b"[unk]": 0, b"a(2)": 0, b"\xff": 0}


def test_srilm_accepts_an_empty_vocabulary(count_ngrams):
    assert count_ngrams(b"a b\n", SRILM, vocab=b"") == count_sentences([b"<s> <unk> <unk> </s>"])


@pytest.mark.parametrize(
    ("dialect", "expected"),
    [(LMPLZ, ["a,b", "1", "<UNK>", "c\vd", "#0"]), (KENLM_QUERY, ["a,b", "1", "<UNK>\0c", "d", "#0"])],
)
def test_kenlm_word_list_has_every_token(write_input, dialect, expected):
    vocabulary = read_vocabulary(write_input(b"a,b 1\n<UNK>\0c\vd </s>\r#0 <unk> 1"), dialect)
    assert list(vocabulary) == ["<unk>", "<s>", "</s>", *expected]


@pytest.mark.parametrize("spills", [False, True])
@pytest.mark.parametrize("text", [b"a b\nb\n", b"<s> a b\n<s> b\n", b"a b </s>\nb </s>\n", b"<s> a b </s>\n<s> </s>\n"])
def test_srilm_without_added_markers_counts_those_of_the_text(count_ngrams, text, spills):
    assert count_ngrams(text, SRILM, bos=False, eos=False, spills=spills) == count_sentences(text.splitlines())


def test_srilm_without_added_markers_accepts_mixed_lines_at_order_1(count_ngrams, monkeypatch):
    monkeypatch.setattr(block_reader, "BLOCK_SIZE", 16)
    text = b"<s> a b\nb </s>\n" + b"a " * 40 + b"<s> <s> b\na\n<s> a </s>\n"
    assert count_ngrams(text, SRILM, 1, bos=False, eos=False) == Counter(text.split())


def test_srilm_without_added_markers_rejects_mixed_lines_at_order_2(count_ngrams):
    with pytest.raises(NgramError, match="2 of 3 sentences lack <s>"):
        count_ngrams(b"<s> a\nb\nc\n", SRILM, 2, bos=False)


def test_empty_text_gives_the_listed_vocabulary(count_ngrams):
    with pytest.warns(ngramlm.NgramWarning, match="the input is empty"):
        assert count_ngrams(b"\n", SRILM, vocab=b"a\n") == {b"a": 0}


@pytest.mark.parametrize(
    "expected",
    [
        count_sentences([b"<s> <UNK> \xff <unk> </s>"]),
        count_sentences([b"<BOS> a <EOS>"]),
        count_sentences([b"<s> a </s> <s> b <s> c </s>"]),
        count_sentences([b"<s> a b c </s>"], order=2),
        {b"<s>": 2, b"a": 3},
        {b"<s>": 3, b"a": 3, b"</s>": 3, b"<s> a": 3, b"a </s>": 1},
        {b"<s>": 9, b"a": 9, b"</s>": 9, b"<s> a": 9, b"a </s>": 5},
    ],
    ids=["unk", "marker aliases", "inner markers", "lower order", "no EOS", "missing n-grams", "cutoff"],
)
def test_srilm_counts_are_taken_as_listed(count_ngrams, expected):
    counts = b"".join(b"%b\t%d\r\n" % item for item in expected.items())
    assert count_ngrams(None, SRILM, counts=counts) == expected


def test_srilm_counts_may_have_numbers_as_words(count_ngrams):
    counts = count_ngrams(None, SRILM, counts=b"a\t1\t2\n" * 100 + b"a\t200\n1\t200\n")
    assert counts == {b"a": 200, b"1": 200, b"a 1": 200}


ARPA = """\\data\\
ngram 1=5
ngram 2=2

\\1-grams:
-4\t<unk>
0\t<s>\t-0.5
-2\t</s>
-1\ta\t-0.25
-8\t<UNK>

\\2-grams:
-0.125\t<s> a
-0.75\ta </s>

\\end\\
"""


@pytest.fixture
def score_text(write_input, recwarn):
    """Returns a function that scores bytes with `ARPA`, and returns the predicted tokens' scores for each line."""
    model = ngramlm.load(write_input(ARPA.encode(), "model.arpa"))._model
    recwarn.clear()

    def score(text, dialect, **options):
        scorer = TextScorer(model, TextOptions(**options), ReaderConfig(dialect=dialect), 1)
        [block] = scorer.stream(write_input(text), lambda scored: scored, by_record=True)
        assert not recwarn.list
        log_probs, lengths = block.scores
        ranges = itertools.starmap(slice, itertools.pairwise(block.sentences.record_positions))
        return [log_probs[positions][lengths[positions] > 0].tolist() for positions in ranges]

    return score


def test_query_splits_at_ascii_whitespace_and_scores_blank_lines(score_text):
    scores = score_text(b"a\va\0a\r\xff\n\n<BOS> <UNK> a\n", KENLM_QUERY)
    assert scores == [[-0.125, -4.25, -4, -2], [-2.5], [-4.5, -4, -1, -0.75]]


def test_query_predicts_literal_markers(score_text):
    assert score_text(b"<s> a </s>\na <s> a\n", KENLM_QUERY) == [
        [-0.5, -0.125, -0.75, -2],
        [-0.125, -0.25, -0.125, -0.75],
    ]


def test_query_without_sentence_context_keeps_literal_markers(score_text):
    assert score_text(b"<s> a </s>\n\na\n", KENLM_QUERY, bos=False, eos=False) == [[0, -0.125, -0.75], [], [-1]]


def test_srilm_scoring_skips_blank_lines_and_keeps_inner_markers(score_text):
    scores = score_text(b"\n<s> a </s>\n \n<s> </s>\na </s> <s> a\n<UNK>\n", SRILM)
    assert scores == [[], [-0.125, -0.75], [], [-2.5], [-0.125, -0.75, -0.125, -0.75], [-8.5, -2]]


@pytest.mark.linux
def test_compressed_pipe_is_read_as_a_word_list():
    read_descriptor, write_descriptor = os.pipe()
    with open(read_descriptor, "rb"):
        with open(write_descriptor, "wb") as pipe:
            pipe.write(gzip.compress(b"a b\nc\n"))
        assert list(read_vocabulary(f"/dev/fd/{read_descriptor}", SRILM))[3:] == ["a", "c"]
