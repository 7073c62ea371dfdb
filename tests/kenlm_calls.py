"""Functions that run against either the real kenlm module or `ngramlm.kenlm`.

kenlm does not build for the project's Python version, so `call_real_kenlm` runs this file in an older interpreter.
Each function takes the module as its first argument and returns built-in types, which can be pickled.
"""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

DECODERS_PYTHON = Path(__file__).parent.parent / ".venv/decoders/bin/python"
LETTERS = ["", *" abcdefghijklmnopqrstuvwxyz"]


def call_real_kenlm(call, *arguments):
    request = pickle.dumps((call.__name__, arguments))
    process = subprocess.run([DECODERS_PYTHON, __file__], input=request, stdout=subprocess.PIPE, check=True)
    return pickle.loads(process.stdout)


def score_lines(kenlm, path, lines, bos=True, eos=True):
    model = kenlm.Model(path)
    return [model.score(line, bos=bos, eos=eos) for line in lines]


def get_full_scores(kenlm, path, lines, bos, eos):
    model = kenlm.Model(path)
    return [list(model.full_scores(line, bos, eos)) for line in lines]


def compute_perplexities(kenlm, path, lines):
    return list(map(kenlm.Model(path).perplexity, lines))


def get_attributes(kenlm, path, words):
    model = kenlm.Model(path, kenlm.Config())
    return model.order, model.path, repr(model), [word in model for word in words]


def get_public_names(kenlm):
    return {name for name in dir(kenlm) if not name.startswith("_")}


def trace_states(kenlm, path, lines, start_method):
    """Returns the first index of each state, the number of distinct states, and each word's scores."""
    model, states, steps = kenlm.Model(path), [], []
    for line in lines:
        state = kenlm.State()
        getattr(model, start_method)(state)
        for word in line.split():
            states.append(copy.copy(state))
            full_score = model.BaseFullScore(states[-1], word, state)
            steps.append(
                (
                    model.BaseScore(states[-1], word, kenlm.State()),
                    full_score.log_prob,
                    full_score.ngram_length,
                    full_score.oov,
                )
            )
    return [states.index(state) for state in states], len(set(states)), steps


def decode_beams(kenlm, path, logits, options, labels=LETTERS):
    """Returns pyctcdecode's top five hypotheses as (text, acoustic score, combined score)."""
    import numpy as np
    import pyctcdecode

    pyctcdecode.decoder.kenlm = pyctcdecode.language_model.kenlm = kenlm
    beams = pyctcdecode.build_ctcdecoder(labels, path, **options).decode_beams(np.array(logits))
    return [(text, float(acoustic), float(combined)) for text, *_, acoustic, combined in beams[:5]]


if __name__ == "__main__":
    import kenlm

    name, arguments = pickle.load(sys.stdin.buffer)
    pickle.dump(globals()[name](kenlm, *arguments), sys.stdout.buffer)
