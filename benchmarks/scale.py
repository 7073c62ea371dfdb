"""Estimates, quantizes and scores within a memory budget, on `code` and on a billion words sampled from its model.

It takes the environment of run.py, and needs about 60 GB of disk, which nothing else may be writing to.
"""

import shutil
import subprocess
import threading
from contextlib import contextmanager, suppress

from run import ENVIRONMENT, SCRATCH, measure, prepare

TEXTS = {"code": ("$CORPORA/code.train.txt", "1G"), "billion": ("billion.txt", "4G")}


@contextmanager
def watching_the_disk():
    """Yields a list of how much more is in use than at the start, outputs aside. Some temporary files have no name."""
    before, amounts, is_over = shutil.disk_usage(SCRATCH).used, [0], threading.Event()

    def watch():
        while not is_over.wait(0.1):
            with suppress(FileNotFoundError):
                used = shutil.disk_usage(SCRATCH).used
                outputs = [*SCRATCH.glob(".ngramlm-*.partial"), *SCRATCH.glob("large.*.new")]
                amounts.append(used - before - sum(path.stat().st_size for path in outputs))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield amounts
    finally:
        is_over.set()
        watcher.join()


def main():
    print("| Text | Job | Wall s | CPU s | Peak MB | Temporary GB | Output GB | ns a word | Temporary bytes a word |")
    print("|---|---|" + "--:|" * 7)
    for name, (text, memory) in TEXTS.items():
        prepare(text)
        words = int(subprocess.check_output(f"wc -w < {text}", shell=True, cwd=SCRATCH, env=ENVIRONMENT))
        budget = f"--memory {memory} --temp-dir . --to nlm"
        jobs = {
            "estimate": f"ngramlm estimate -n 5 {text} {budget} -o large.plain.new",
            "quantize": f"ngramlm quantize large.plain {budget} -o large.packed.new",
            "perplexity": f"ngramlm perplexity large.packed {text}",
        }
        for job, command in jobs.items():
            with watching_the_disk() as amounts:
                wall, cpu, _, peak = measure(command)
            output = sum(path.rename(path.with_suffix("")).stat().st_size for path in SCRATCH.glob("large.*.new"))
            sizes = (
                f"{max(amounts) / 1e9:.1f} | {output / 1e9:.1f} | {wall / words * 1e9:.0f} | {max(amounts) / words:.1f}"
            )
            print(
                f"| {name}, {words:,} words, {memory} | {job} | {wall:.0f} | {cpu:.0f} | {peak:.0f} | {sizes} |",
                flush=True,
            )
        subprocess.run(["ngramlm", "info", "large.packed"], cwd=SCRATCH, env=ENVIRONMENT, check=True)
        for path in SCRATCH.glob("large.*"):
            path.unlink()


if __name__ == "__main__":
    main()
