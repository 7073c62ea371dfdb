"""Compares ways to adapt to a domain by test perplexity: adaptation.py CORPORA

The in-domain text is a random sample of a corpus. Evaluated models are 3-grams with one vocabulary, that of all the
training texts, so their perplexities are comparable.
"""

import random
import sys
from pathlib import Path

import numpy as np

import ngramlm

CORPORA = Path(sys.argv[1])
IN_DOMAIN_LINE_COUNT, TUNING_LINE_COUNT, SELECTED_LINE_COUNT = 3_000, 500, 20_000
REPEAT_COUNTS = (1, 3, 10, 30, 100)


def measure_domain(domain):
    generator = random.Random(0)
    corpus, prose = ((CORPORA / f"{name}.train.txt").read_text().splitlines() for name in (domain, "prose"))
    generator.shuffle(corpus)
    in_domain, tuning = corpus[:IN_DOMAIN_LINE_COUNT], corpus[-TUNING_LINE_COUNT:]
    pool = prose + corpus[IN_DOMAIN_LINE_COUNT:-TUNING_LINE_COUNT]
    vocabulary = ngramlm.estimate(prose + corpus, 1).vocabulary()

    def estimate_model(lines):
        return ngramlm.estimate(lines, vocab=vocabulary)

    def report_perplexity(name, model):
        print(f"| {domain} | {name} | {model.perplexity(CORPORA / f'{domain}.test.txt').perplexity:.1f} |", flush=True)

    for name, lines in {"the whole pool": pool, "a sample": generator.sample(pool, len(in_domain))}.items():
        scores = ngramlm.estimate(in_domain).filter_scores(pool, against=ngramlm.estimate(lines))
        selected = [pool[index] for index in np.argsort(scores, kind="stable")[:SELECTED_LINE_COUNT]]
        report_perplexity(f"Moore-Lewis against {name}", estimate_model(selected))
    for repeat_count in REPEAT_COUNTS:
        report_perplexity(f"prose + {repeat_count} x in-domain", estimate_model(prose + repeat_count * in_domain))
    models = [estimate_model(in_domain), estimate_model(prose)]
    report_perplexity("in-domain only", models[0])
    report_perplexity("mix", ngramlm.mix(models, ngramlm.fit_weights(models, tuning)))


if __name__ == "__main__":
    for domain in ("kjv", "ptb"):
        measure_domain(domain)
