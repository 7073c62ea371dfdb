"""What a decoder pays for each step, beside NumPy and the kenlm module: decoding.py CORPORA SCRATCH

The subword models are 5-grams of `prose`, with a tokenizer of 1,024 pieces and with GPT-2's.
"""

import itertools
import statistics
import sys
import time
from pathlib import Path

import kenlm
import numpy as np
import sentencepiece
from transformers import AutoModelForCausalLM, AutoTokenizer

import ngramlm
from ngramlm.transformers import LogitsProcessor

CORPORA, SCRATCH = map(Path, sys.argv[1:])
TRAIN, GPT2 = CORPORA / "prose.train.txt", "distilbert/distilgpt2"
STEPS, ROUNDS = 12, 9


def seconds(*jobs):
    """The median time of each job, in alternation. A job is told its round, so that it can take fresh text."""
    times = [[] for _ in jobs]
    for number, (job, job_times) in itertools.product(range(ROUNDS), list(zip(jobs, times, strict=True))):
        start = time.perf_counter()
        job(number)
        job_times.append(time.perf_counter() - start)
    return list(map(statistics.median, times))


def prepare_models(name, **options):
    if not (path := SCRATCH / f"decoding-{name}.nlm").exists():
        ngramlm.estimate(TRAIN, 5, **options).save(path)
        ngramlm.load(path).save(path.with_suffix(".bin"))
    return ngramlm.load(path), kenlm.Model(str(path.with_suffix(".bin")))


def measure(name, model, peer):
    table = model.token_scores(CORPORA / "prose.test.txt")
    starts = np.flatnonzero(table["position"] == STEPS)[: 1000 * ROUNDS] - STEPS
    words = table["word"][starts + np.arange(STEPS)[:, None]].reshape(STEPS, ROUNDS, 1000).swapaxes(0, 1)
    ids, words = model.word_ids(words.ravel()).reshape(words.shape), words.tolist()
    reached = {}

    def advance(number):
        states = model.begin(1000)
        for step, column in enumerate(ids[number]):
            reached[number, step] = states = model.advance(states, column)[1]

    old, new = ([kenlm.State() for _ in range(1000)] for _ in range(2))

    def base_score(number):
        before, after, score = old, new, peer.BaseScore
        for state in before:
            peer.BeginSentenceWrite(state)
        for column in words[number]:
            for state, word, following in zip(before, column, after, strict=True):
                score(state, word, following)
            before, after = after, before

    def distributions(number):
        for step in range(STEPS):
            model.next_log10_probs(reached[number, step][:32])

    rows = model.next_log10_probs(model.begin(32, bos=False))
    unigrams, shifts = rows[0].copy(), np.ones((32, 1), np.float32)

    def add(_):
        for _ in range(STEPS):
            np.add(unigrams, shifts, out=rows)

    ours, theirs = (1e6 * each / STEPS for each in seconds(advance, base_score))
    whole, floor = (1e6 * each / STEPS for each in seconds(distributions, add))
    print(f"| {name} | {len(unigrams):,} | {ours:.0f} | {theirs:.0f} | {whole:,.0f} | {floor:,.0f} |")


def main():
    tokenizer = AutoTokenizer.from_pretrained(GPT2)
    tokenizer.save_pretrained(SCRATCH / "gpt2")
    if not (pieces := SCRATCH / "1024.model").exists():
        options = {"vocab_size": 1024, "model_type": "bpe", "input_sentence_size": 100_000, "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(input=TRAIN, model_prefix=pieces.with_suffix(""), **options)
    print("| Model | Tokens | `advance` | `BaseScore` loop | `next_log10_probs` | NumPy's sum |")
    print("|---|--:|--:|--:|--:|--:|")
    measure("SentencePiece", *prepare_models("pieces", tokenizer=pieces))
    model, peer = prepare_models("gpt2", tokenizer=SCRATCH / "gpt2/tokenizer.json", keep_spaces=True)
    measure("GPT-2's tokens", model, peer)
    measure("words", *prepare_models("words"))

    network, processor = AutoModelForCausalLM.from_pretrained(GPT2), LogitsProcessor(model, tokenizer)
    settings = {"num_beams": 4, "min_new_tokens": 40, "max_new_tokens": 40, "pad_token_id": tokenizer.eos_token_id}
    prompt = tokenizer("The kernel is", return_tensors="pt")
    alone, fused = seconds(
        lambda _: network.generate(**prompt, **settings),
        lambda _: network.generate(**prompt, **settings, logits_processor=[processor]),
    )
    print(f"\n40 tokens with 4 beams: {alone:.3f} s alone, and {fused:.3f} s with the processor")


if __name__ == "__main__":
    main()
