"""The Python programs that people write around the kenlm module to select data: dataset_peers.py JOB ARGUMENT..

best MODEL INPUT OUTPUT           keeps the best tenth of a .parquet or .jsonl.zst file
ccnet MODEL PIECES INPUT          annotates JSONL as CCNet does, with a SentencePiece model
parquet INPUT OUTPUT              makes an input, from JSONL; so do the next two
pieces MODEL TEXT                 writes a text as CCNet's models are trained on it, and trains MODEL if it is missing
tokenize TEXT                     writes a text as --raw splits it
"""

import json
import os
import re
import sys
import unicodedata
from compression import zstd
from importlib import import_module

from ngramlm.tokenization.ccnet import PUNCTUATION

DIGIT, CONTROL = re.compile(r"\d"), re.compile("[\0-\x1f\x7f-\x9f]")


def perplexity(model, text):
    lines = text.split("\n")
    return 10 ** (-sum(map(model.score, lines)) / sum(line.count(" ") + 2 for line in lines))


def best_tenth(scores):
    return sorted(sorted(range(len(scores)), key=scores.__getitem__)[: len(scores) // 10])


def best(path, source, output):
    model = import_module("kenlm").Model(path)
    if source.endswith(".parquet"):
        parquet = import_module("pyarrow.parquet")
        table = parquet.read_table(source)
        scores = [perplexity(model, text) for text in table["text"].to_pylist()]
        parquet.write_table(table.take(best_tenth(scores)), output)
        return
    with zstd.open(source) as file:
        records = file.readlines()
    scores = [perplexity(model, json.loads(record)["text"]) for record in records]
    with zstd.open(output, "wb") as file:
        file.writelines(records[number] for number in best_tenth(scores))


def normalize_text(text):
    """A character at a time, like CCNet's function."""
    decomposed = unicodedata.normalize("NFD", text.strip().lower())
    bare = "".join([character for character in decomposed if unicodedata.category(character) != "Mn"])
    return CONTROL.sub("", "".join(PUNCTUATION.get(character, character) for character in DIGIT.sub("0", bare)))


def ccnet(path, pieces_path, source):
    model = import_module("kenlm").Model(path)
    processor = import_module("sentencepiece").SentencePieceProcessor(pieces_path)
    with open(source, encoding="utf-8") as file:
        for document in map(json.loads, file):
            split = processor.encode_as_pieces(normalize_text(document["text"]))
            print(json.dumps(document | {"ppl": 10 ** (-model.score(" ".join(split)) / (len(split) + 1))}))


def parquet(source, output):
    with open(source, encoding="utf-8") as lines:  # pyarrow's own reader refuses documents of over a megabyte.
        table = import_module("pyarrow").Table.from_pylist(list(map(json.loads, lines)))
    import_module("pyarrow.parquet").write_table(table, output, row_group_size=10_000)


def pieces(path, text):
    library = import_module("sentencepiece")
    with open(text, encoding="utf-8") as file:
        lines = list(map(normalize_text, file))
    if not os.path.exists(path):
        with open(path, "wb") as file:
            library.SentencePieceTrainer.train(sentence_iterator=iter(lines[::8]), model_writer=file, vocab_size=32_000)
    processor = library.SentencePieceProcessor(path)
    for line in lines:
        print(*processor.encode_as_pieces(line))


def tokenize(text):
    segment, split = import_module("sentencex").segment, import_module("unicode_segmentation_rs").split_word_bounds
    with open(text, encoding="utf-8") as file:
        for line in file:
            for sentence in segment("en", line.strip()):
                print(*filter(str.strip, split(sentence)))


if __name__ == "__main__":
    {job.__name__: job for job in (best, ccnet, parquet, pieces, tokenize)}[sys.argv[1]](*sys.argv[2:])
