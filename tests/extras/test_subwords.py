"""Subword tokenization with SentencePiece and Hugging Face tokenizers."""

import json
from pathlib import Path

import pytest
import reference
import sentencepiece
import tokenizers
from helpers import ROOT, TEST, TRAIN, load_from_bytes, run_cli, save_to_bytes, to_reference

import ngramlm
from ngramlm import kenlm

LINES = TRAIN.read_text().splitlines()


def write_byte_level_tokenizer():
    merges = [["h", "e"], ["t", "he"], ["Ġ", "the"], ["a", "n"], ["Ġ", "an"], ["i", "l"]]
    pieces = [*"Ġ.,abcdefghijklmnopqrstuvwxyz<>", *map("".join, merges)]
    byte_level_config = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    model = {"type": "BPE", "vocab": {piece: token_id for token_id, piece in enumerate(pieces)}, "merges": merges}
    tokenizer_config = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": byte_level_config,
        "decoder": byte_level_config,
        "model": model,
    }
    truncation = {"max_length": 4, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    Path("tokenizer").write_text(json.dumps(tokenizer_config | {"truncation": truncation}))
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(tokenizer_config))
    return tokenizer.compile().tokenize if hasattr(tokenizer, "compile") else lambda line: tokenizer.encode(line).tokens


def train_unigram_tokenizer():
    with open("tokenizer", "wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(LINES), model_writer=file, vocab_size=90, minloglevel=2
        )
    processor = sentencepiece.SentencePieceProcessor("tokenizer")
    return lambda line: processor.id_to_piece(processor.encode(line))


@pytest.fixture(params=[write_byte_level_tokenizer, train_unigram_tokenizer], ids=["byte_level", "unigram"])
def tokenize(request):
    return request.param()


def test_tokenizer_matches_pretokenized_text(tokenize):
    model = ngramlm.estimate(TRAIN, 4, tokenizer="tokenizer")
    pretokenized_model = ngramlm.estimate([" ".join(tokenize(line)) for line in LINES], 4)
    assert to_reference(model).log_probs == to_reference(pretokenized_model).log_probs
    pieces = [" ".join(tokenize(line)) for line in TEST.read_text().splitlines()]
    assert model.perplexity(TEST).log10_prob == pretokenized_model.perplexity(pieces).log10_prob
    assert model.perplexity(pieces, pretokenized=True).log10_prob == pretokenized_model.perplexity(pieces).log10_prob
    assert model.perplexity(TEST).bytes == TEST.stat().st_size
    assert list(model.scores(["heat <unk> oil", "", "a\rb"]).oovs) == [1, 0, 0]


def test_nlm_embeds_tokenizer_and_arpa_requires_it(tokenize):
    model = ngramlm.estimate(["heat the oil"] * 5, 9, tokenizer="tokenizer")
    model.save("m.arpa")
    assert "--tokenizer" in run_cli("query", "m.arpa", TEST, status=1)[1]
    assert "--tokenizer" in run_cli("convert", "m.arpa", "-o", "m.nlm", status=1)[1]
    assert "another tokenizer" in run_cli("query", "m.arpa", TEST, "--tokenizer", TEST, status=1)[1]
    nlm_bytes = save_to_bytes(ngramlm.load("m.arpa", tokenizer="tokenizer"), "m.nlm")
    Path("tokenizer").unlink()
    assert load_from_bytes(nlm_bytes).score("heat the pan") == pytest.approx(model.score("heat the pan"), abs=1e-4)
    assert load_from_bytes(nlm_bytes).generate(temperature=0) == ["heat the oil"]


def test_count_rejects_invalid_tokenizer_file():
    with pytest.raises(ngramlm.InputError, match=r"neither a tokenizer\.json nor"):
        ngramlm.count(["a"], tokenizer=TEST)


@pytest.mark.parametrize("special_token", ["<s>", "<EOS>"])
def test_special_token_inside_line_is_tokenized_as_text(special_token):
    letters = [[letter, -1.0] for letter in "▁ab<>sEOS"]
    token_flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    tokenizer_config = {
        "version": "1.0",
        "added_tokens": [{"id": 1, "content": special_token, **token_flags}],
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
        "model": {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0.0], [special_token, 0.0], *letters]},
    }
    Path("tokenizer").write_text(json.dumps(tokenizer_config))
    assert ngramlm.count([f"a {special_token} b"], 8, tokenizer="tokenizer")[f"▁ {' '.join(special_token)} ▁"] == 1


def test_bits_per_byte_includes_unencodable_text():
    train_unigram_tokenizer()
    report = ngramlm.estimate(TRAIN, tokenizer="tokenizer").perplexity(["heat the " + "猫" * 100])
    assert report.bits_per_byte * report.bytes > 8 * 300


def test_kenlm_shim_scores_pretokenized_subwords(tokenize):
    ngramlm.estimate(TRAIN, tokenizer="tokenizer").save("m.arpa")
    pieces = " ".join(tokenize("heat the oil"))
    assert kenlm.Model("m.arpa").score(pieces) == pytest.approx(
        reference.Arpa(Path("m.arpa").read_text()).score(pieces)
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"type": "Unigram", "unk_id": None, "vocab": [["a", -1.0]]}, "it cannot encode this text: .*(?i:unk)"),
        ({"type": "Unheard", "vocab": {}}, r"tokenizers \d.* cannot read it: ."),
    ],
)
def test_tokenizers_library_error_is_propagated(model, message):
    Path("tokenizer").write_text(json.dumps({"version": "1.0", "added_tokens": [], "model": model}))
    with pytest.raises(ngramlm.InputError, match=f"tokenizer: {message}"):
        ngramlm.count(["ab"], tokenizer="tokenizer")


def test_unencodable_text_is_oov_for_bpe_without_unk_token():
    write_byte_level_tokenizer()
    assert list(ngramlm.estimate(TRAIN, tokenizer="tokenizer").scores(["heat", "heat Z"]).oovs) == [0, 1]


def test_raw_only_splits_sentences_and_subwords_keep_word_index(tokenize):
    sentences = ["heat the oil, and stir.", "add the salt."]
    model = ngramlm.estimate(LINES, tokenizer="tokenizer", raw=True, lowercase=True)
    table = model.token_scores(["Heat the oil, and stir. Add the salt."])
    assert table["word"].tolist() == [token for sentence in sentences for token in [*tokenize(sentence), "</s>"]]
    words = ["".join(table["word"][table["word_index"] == index]).strip("▁Ġ") for index in range(8)]
    assert words == " ".join(sentences).split()


def test_token_ids_map_to_tokenizer_pieces():
    train_unigram_tokenizer()
    processor = sentencepiece.SentencePieceProcessor("tokenizer")
    ids = processor.encode(LINES, add_bos=True, add_eos=True)
    assert save_to_bytes(ngramlm.estimate(ids, tokenizer="tokenizer")) == save_to_bytes(
        ngramlm.estimate(LINES, tokenizer="tokenizer")
    )
    with pytest.raises(ngramlm.InputError, match=":2: id 90 is out of range"):
        ngramlm.estimate([[5], [90]], tokenizer="tokenizer")


def test_skip_bad_drops_records_with_out_of_range_ids():
    train_unigram_tokenizer()
    valid_ids = [[5, 6], [7]]
    records = [json.dumps({"t": ids}) for ids in (valid_ids[0], [5, 90], None, [[6], [900, 7]], valid_ids[1])]
    with pytest.warns(ngramlm.NgramWarning, match="skipped 3 bad lines"):
        counts = ngramlm.count(records, tokenizer="tokenizer", field="t", skip_bad=True)
    assert save_to_bytes(counts) == save_to_bytes(ngramlm.count(valid_ids, tokenizer="tokenizer"))
    model = ngramlm.estimate(valid_ids, tokenizer="tokenizer")
    assert model.scores(records, field="t", skip_bad=True).tokens.tolist() == [3, 0, 0, 0, 2]
    model.filter(records, "kept", field="t", skip_bad=True, max_perplexity=1e9)
    assert Path("kept").read_text().splitlines() == [records[0], records[-1]]
    with pytest.raises(ngramlm.InputError, match=r":1: no line was valid.* id 90 is out of range"):
        ngramlm.count([[90], [91]], tokenizer="tokenizer", skip_bad=True)


def test_ccnet_keeps_surface_form_of_unknown_pieces():
    tokenize = train_unigram_tokenizer()
    processor = sentencepiece.SentencePieceProcessor("tokenizer")
    lines = ["heat 中文 oil", "the oil", "ж and 中文"]
    assert "<unk>" in tokenize(lines[0])
    pieces = [" ".join(processor.encode(line, out_type=str)) for line in lines]
    ngramlm.estimate(pieces).save("m.arpa")
    scores = ngramlm.load("m.arpa", tokenizer="tokenizer", normalize="ccnet").scores(lines)
    assert scores.log10_prob.tolist() == ngramlm.load("m.arpa").scores(pieces).log10_prob.tolist()


def test_keep_spaces_matches_tokenizer_output():
    tokenize = write_byte_level_tokenizer()
    lines = [" and the  oil ", "and   the oil"]
    model = load_from_bytes(save_to_bytes(ngramlm.estimate(lines, tokenizer="tokenizer", keep_spaces=True), "m.nlm"))
    table = model.token_scores(lines)
    assert table["word"].tolist() == [token for line in lines for token in [*tokenize(line), "</s>"]]
    assert "".join(table["word"][(table["record"] == 0) & (table["word_index"] == 2)]) == "ĠĠoilĠ"
    Path("text").write_bytes(f"u1 <s> {lines[0]} </s>\r\n \t\r\nu2\t{lines[1]}".encode("utf-8-sig"))
    assert save_to_bytes(ngramlm.estimate("text", ids=True, tokenizer="tokenizer", keep_spaces=True)) == save_to_bytes(
        model
    )
    assert ngramlm.estimate(lines, tokenizer="tokenizer").token_scores(lines)["word"][0] == "an"


def test_token_offset_maps_ids_to_characters():
    train_unigram_tokenizer()
    ids = sentencepiece.SentencePieceProcessor("tokenizer").encode([*LINES, "ж"])
    model = ngramlm.estimate([*LINES, "ж"], tokenizer="tokenizer", token_offset=100)
    expected = ngramlm.estimate([[chr(token_id + 100) for token_id in line] for line in ids])
    assert save_to_bytes(model, options_line=False) == save_to_bytes(expected)
    assert model.scores(ids).log10_prob.tolist() == model.scores([*LINES, "ж"]).log10_prob.tolist()
    assert model.scores(["heat ж", "heat"]).oovs.tolist() == [1, 0]
    assert model.generate(prompt="heat the", max_words=0) == ["heat the"]
    with pytest.raises(ngramlm.InputError, match=r"tokenizer: it has too many pieces.*surrogate"):
        ngramlm.estimate(LINES, tokenizer="tokenizer", token_offset=0xD800 - 89)


def test_golden_keep_spaces_model_preserves_spaces():
    table = ngramlm.load(ROOT / "tests/data/golden/keep-spaces.nlm").token_scores([" and  the"])
    assert (table["word"].tolist(), table["oov"].any()) == (["Ġan", "d", "Ġ", "Ġthe", "</s>"], False)


def write_tokenizer(model, added_tokens=()):
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    first_id = len(model["vocab"])
    tokenizer_config = {
        "version": "1.0",
        "added_tokens": [{"id": i, "content": token, **flags} for i, token in enumerate(added_tokens, first_id)],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": model,
    }
    Path("tokenizer").write_text(json.dumps(tokenizer_config))


def load_library_tokenizer():
    tokenizer = tokenizers.Tokenizer.from_file("tokenizer")
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def get_tokens(text, **options):
    model = ngramlm.estimate(text, tokenizer="tokenizer", **options)
    return model.token_scores(text)["word"].tolist()[:-1]


BPE = {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2, "?": 3}, "merges": [["a", "b"]]}
UNIGRAM = {"type": "Unigram", "unk_id": 0, "vocab": [["?", 0.0], ["a", -1.0], ["b", -1.0], ["ab", -1.9]]}
WORD_PIECE = {
    "type": "WordPiece",
    "unk_token": "?",
    "continuing_subword_prefix": "##",
    "max_input_chars_per_word": 100,
    "vocab": {"?": 0, "a": 1, "##b": 2},
}


@pytest.mark.parametrize("model", [BPE, BPE | {"unk_token": "?"}, UNIGRAM, WORD_PIECE])
@pytest.mark.parametrize("special_tokens", [[], ["<s>", "</s>"]])
def test_added_tokens_keep_library_ids(model, special_tokens):
    write_tokenizer(model, ["<|start|>", *special_tokens, "<|en|>", "<|transcribe|>"])
    line = "<|start|> <|en|> <|transcribe|> a"
    ids = [load_library_tokenizer().token_to_id(token) for token in line.split()]
    assert get_tokens([ids]) == get_tokens([line]) == line.split()
    characters = [chr(token_id + 100) for token_id in ids]
    assert get_tokens([ids], token_offset=100) == get_tokens([line], token_offset=100) == characters


def test_bpe_dropout_is_disabled():
    write_tokenizer(BPE | {"dropout": 0.5})
    assert get_tokens(["ab " * 200]) == ["ab"] * 200


@pytest.mark.parametrize("options", [{}, {"keep_spaces": True}])
def test_literal_unk_maps_to_unk_id_with_token_offset(options):
    train_unigram_tokenizer()
    processor = sentencepiece.SentencePieceProcessor("tokenizer")
    ids = [*processor.encode("heat"), processor.unk_id(), *processor.encode("oil")]
    model = ngramlm.estimate(["heat <unk> oil"], tokenizer="tokenizer", token_offset=100, **options)
    expected = ngramlm.estimate([[chr(token_id + 100) for token_id in ids]])
    assert save_to_bytes(model, options_line=False) == save_to_bytes(expected)
    assert model.scores(["heat <unk> oil"]).oovs.tolist() == [1]


def test_literal_unk_is_text_with_token_offset_if_tokenizer_has_no_unk():
    write_tokenizer({"type": "BPE", "vocab": {piece: i for i, piece in enumerate("a<unk>")}, "merges": []})
    library_tokenizer = load_library_tokenizer()
    assert get_tokens(["a <unk>"], token_offset=100) == [
        chr(library_tokenizer.token_to_id(piece) + 100) for piece in "a<unk>"
    ]


@pytest.mark.parametrize("offset", [0, 100])
def test_scoring_warns_of_unencodable_text(offset):
    train_unigram_tokenizer()
    ngramlm.estimate([*LINES, "ж"], tokenizer="tokenizer", token_offset=offset).save("m.nlm")
    errors = run_cli("query", "m.nlm", stdin="heat жжжж the жжжжж")[1]
    assert "cannot encode 56% of the text's characters, in 50% of its words, such as 'жжжжж'" in errors
    assert errors.count("\n") == 1
    assert run_cli("query", "m.nlm", stdin="heat <unk> <unk> <unk> <UNK>")[1] == ""
    assert run_cli("query", "m.nlm", stdin="heat the oil in a pan ж\n" * 5)[1] == ""


@pytest.mark.parametrize("offset", [0, 100])
@pytest.mark.parametrize("text", [["жж жжж"], ["heat the oil " + "猫" * 100], ["oil <unk>", *["жжж жжж oil"] * 50_000]])
def test_training_rejects_mostly_unencodable_text(text, offset):
    train_unigram_tokenizer()
    for function in (ngramlm.count, ngramlm.estimate):
        with pytest.raises(ngramlm.NgramError, match=r"cannot encode (100|91|6\d)% of the text's characters"):
            function(text, tokenizer="tokenizer", token_offset=offset)


def test_training_rejects_case_mismatch_with_tokenizer():
    write_tokenizer(BPE)
    assert "cannot encode 100%" in run_cli("estimate", "--tokenizer", "tokenizer", stdin="AB BA", status=1)[1]
    assert "cannot encode 100%" in run_cli("tokenize", "--tokenizer", "tokenizer", stdin="AB BA", status=1)[1]
    assert get_tokens(["AB BA"], lowercase=True) == ["ab", "b", "a"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("<unk> <UNK> <unk> ab", {}),
        ("SPN SPN SPN ab", {"unk": "SPN"}),
        ("a b ab", {"min_count": 2}),
        ("ababжabab", {}),
    ],
)
def test_training_accepts_other_sources_of_unk(text, options):
    write_tokenizer(BPE)
    assert ngramlm.count([text], tokenizer="tokenizer", **options)["<unk>"] == (1 if "ж" in text else 3)
