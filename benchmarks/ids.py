"""Times scoring word ids, in alternation with kenlm_benchmark: ids.py OURS.nlm THEIRS.probing TEXT

KENLM_BIN names the directory with KenLM's programs. Neither side's time includes loading the model or looking up words.
"""

import argparse
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ngramlm.formats import registry
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.storage.policy import StoragePolicy
from ngramlm.text.vocabulary import EOS
from ngramlm.tokenization import pipeline


def kenlm_benchmark(arguments, source, output=subprocess.PIPE):
    with source.open("rb") as stdin:
        program = Path(os.environ["KENLM_BIN"], "kenlm_benchmark")
        return subprocess.run([program, *arguments], stdin=stdin, stdout=output, stderr=subprocess.PIPE, check=True)


def time_theirs(model_path, ids_path, threads, buffer):
    """Wall seconds, and the sum of the log probabilities."""
    done = kenlm_benchmark(["-q", "-m", model_path, "-t", str(threads), "-b", str(buffer)], ids_path)
    report = (done.stdout + done.stderr).decode()
    seconds = re.search(r"Excluding load, CPU: \S+ Wall: (\S+)", report)[1]
    return float(seconds), float(re.search(r"Probability sum: (\S+)", report)[1])


def time_ours(model_path, ids, threads):
    """The same. The model is loaded anew, so that any index is built within the time."""
    model = registry.read_model(model_path, None, StoragePolicy(threads))
    start = time.perf_counter()
    scores = model.score(ids, bos=True, eos=True, jobs=threads)
    return time.perf_counter() - start, scores.log_probs.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("ours", "theirs", "text"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    if "KENLM_BIN" not in os.environ:
        sys.exit("set KENLM_BIN to the directory that has KenLM's kenlm_benchmark")
    model = registry.read_model(arguments.ours, None, StoragePolicy(1))
    ids, _ = pipeline.read_ids(
        arguments.text, lambda tokenized: tokenized.lookup_ids(model.vocabulary)[0], model.traits.text, ReaderConfig()
    )
    # KenLM's buffer must hold the longest sentence. Its default is 4,096 words.
    buffer = max(4096, np.diff(np.flatnonzero(ids == EOS), prepend=-1).max())
    with tempfile.NamedTemporaryFile() as their_ids:
        kenlm_benchmark(["-v", "-m", arguments.theirs], arguments.text, their_ids)
        print("| Threads | Wall s | Peer wall s | Wall ratio | Its range |\n|--:|--:|--:|--:|--:|")
        for threads in (1, 2):
            times = []
            for _ in range(arguments.runs):
                ours, our_sum = time_ours(arguments.ours, ids, threads)
                peer, peer_sum = time_theirs(arguments.theirs, Path(their_ids.name), threads, buffer)
                if not math.isclose(our_sum, peer_sum, rel_tol=1e-4):
                    sys.exit(f"the log probabilities sum to {our_sum}, but to {peer_sum} in KenLM")
                times.append((ours, peer))
            ours, peer = map(statistics.median, zip(*times, strict=True))
            ratios = [theirs / ours for ours, theirs in times]
            print(
                f"| {threads} | {ours:.2f} | {peer:.2f} | {peer / ours:.1f} | {min(ratios):.1f} to {max(ratios):.1f} |"
            )


if __name__ == "__main__":
    main()
