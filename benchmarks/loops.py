"""The loops that people write around the kenlm module: loops.py LOOP LIBRARY MODEL TEXT

LIBRARY is kenlm, or ngramlm for its stand-in. Three more loops make inputs: `documents N - TEXT` writes JSONL
of N lines each, `subwords SIZE MODEL TEXT` trains a tokenizer, and `split - MODEL TEXT` applies it.
"""

import itertools
import json
import sys
from importlib import import_module


def score(kenlm, path, lines):
    model = kenlm.Model(path)
    print(sum(model.score(line) for line in lines))


def words(kenlm, path, lines):
    model, total = kenlm.Model(path), 0
    state, following = kenlm.State(), kenlm.State()
    for line in lines:
        model.BeginSentenceWrite(state)
        for word in line.split():
            total += model.BaseScore(state, word, following)
            state, following = following, state
    print(total)


def batch(kenlm, path, lines):
    print(import_module("ngramlm").load(path).scores(lines).log10_prob.sum())


def filter_documents(kenlm, path, records):
    model = kenlm.Model(path)
    for record in records:
        lines = json.loads(record)["text"].split("\n")
        tokens = sum(line.count(" ") + 2 for line in lines)
        if 10 ** (-sum(map(model.score, lines)) / tokens) <= 100:
            sys.stdout.write(record)


def main():
    loop, library, path, text = sys.argv[1:]
    with open(text, encoding="utf-8") as lines:
        if loop == "documents":
            while document := "".join(itertools.islice(lines, int(library))):
                print(json.dumps({"source": "prose", "text": document.rstrip("\n")}))
        elif loop == "subwords":
            with open(path, "wb") as file:
                trainer = import_module("sentencepiece").SentencePieceTrainer
                trainer.train(sentence_iterator=lines, model_writer=file, vocab_size=int(library), model_type="bpe")
        elif loop == "split":
            processor = import_module("sentencepiece").SentencePieceProcessor(path)
            for line in lines:
                print(*processor.encode(line, out_type=str))
        else:
            run = {"score": score, "words": words, "batch": batch, "filter": filter_documents}[loop]
            run(import_module("kenlm" if library == "kenlm" else "ngramlm.kenlm"), path, lines)


if __name__ == "__main__":
    main()
