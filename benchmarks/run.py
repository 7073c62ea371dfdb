"""Times whole commands in alternation with a peer's: run.py [--runs N] [PATTERN ...]

KENLM_BIN names the folder with KenLM's lmplz, query and build_binary, and OPENGRM_BIN the one with
OpenGrm's programs, without which their jobs time only ours. Corpora are built in CORPORA (default
 build/corpora), and models and outputs go to SCRATCH (default build/bench).
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from jobs import INPUTS, JOBS

HERE = Path(__file__).resolve().parent
CORPORA = Path(os.environ.get("CORPORA", "build/corpora")).resolve()
SCRATCH = Path(os.environ.get("SCRATCH", "build/bench")).resolve()
PEERS = [os.environ[name] for name in ("KENLM_BIN", "OPENGRM_BIN") if name in os.environ]
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"},
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), *PEERS, os.environ["PATH"]]),
    "CORPORA": str(CORPORA),
    "BENCHMARKS": str(HERE),
}


def prepare(command):
    """Makes the corpora and the inputs that a command names, unless they are there."""
    for corpus in re.findall(r"\$CORPORA/(\w+)\.", command):
        subprocess.run([sys.executable, HERE / "make_corpora.py", CORPORA, corpus], check=True)
    for name in re.findall(r"[\w.-]+", command):
        if name in INPUTS and not (SCRATCH / name).exists():
            shell_command = INPUTS[name].replace("$@", f"out.{name}")
            prepare(shell_command)
            measure(shell_command)
            (SCRATCH / f"out.{name}").rename(SCRATCH / name)


def measure(command):
    """Wall seconds, CPU seconds, how many of those the system took, and the peak megabytes of the largest process."""
    for old in SCRATCH.glob("out.*"):
        old.unlink()
    with (SCRATCH / "errors.log").open("w") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=SCRATCH,
            env=ENVIRONMENT,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
    process.returncode = status
    if status:
        sys.exit(f"failed: {command}\n{(SCRATCH / 'errors.log').read_text()[-2000:]}")
    return wall, usage.ru_utime + usage.ru_stime, usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="run only the jobs whose name matches one of these")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    if "KENLM_BIN" not in os.environ:
        sys.exit("set KENLM_BIN to the folder that has KenLM's lmplz, query and build_binary")
    SCRATCH.mkdir(parents=True, exist_ok=True)
    sides = [f"{side}{metric}" for side in ("", "Peer ") for metric in ("wall s", "CPU s", "system s", "peak MB")]
    print(
        "| Job |",
        *(f"{heading[0].upper()}{heading[1:]} |" for heading in [*sides, "wall ratio", "its range", "CPU ratio"]),
    )
    print("|---|" + "--:|" * (len(sides) + 3))
    for name, commands in JOBS.items():
        if not any(re.search(pattern, name) for pattern in arguments.patterns or [""]):
            continue
        if "OpenGrm" in name and "OPENGRM_BIN" not in os.environ:
            commands = commands[:1]
        for command in commands:
            prepare(command)
        rounds = [[measure(command) for command in commands] for _ in range(arguments.runs)]
        ours, *peer = ([*map(statistics.median, zip(*runs, strict=True))] for runs in zip(*rounds, strict=True))
        cells = [f"{wall:.2f} | {cpu:.2f} | {system:.2f} | {peak:.0f}" for wall, cpu, system, peak in (ours, *peer)]
        if peer:
            ratios = [theirs[0] / ours[0] for ours, theirs in rounds]
            cells.append(
                f"{peer[0][0] / ours[0]:.2f} | {min(ratios):.1f} to {max(ratios):.1f} | {peer[0][1] / ours[1]:.2f}"
            )
        else:
            cells.append(" | " * 6)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
