"""Shows how a cluster shares the CPU time of a command: cluster.py WORKERS ARGUMENT ...

It starts a scheduler and its workers on this machine, and adds --scheduler to `ngramlm ARGUMENT ...`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from distributed import Client


def cpu_seconds(processes):
    return sum(sum(psutil.Process(process.pid).cpu_times()[:2]) for process in processes)


def measure(address, scheduler, workers, arguments):
    before, start = (cpu_seconds([scheduler]), cpu_seconds(workers)), time.perf_counter()
    client = subprocess.Popen([sys.executable, "-m", "ngramlm", *arguments, "--scheduler", address])
    _, client.returncode, usage = os.wait4(client.pid, 0)
    if client.returncode:
        sys.exit("the command failed")
    wall, client = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    scheduling, working = cpu_seconds([scheduler]) - before[0], cpu_seconds(workers) - before[1]
    print("| Wall s | Client's CPU s | Scheduler's | Workers' | Client's share |\n|--:|--:|--:|--:|--:|")
    fraction = client / (client + scheduling + working)
    print(f"| {wall:.1f} | {client:.1f} | {scheduling:.1f} | {working:.1f} | {fraction:.1%} |")


def main():
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as directory:
        address_file = Path(directory) / "address"
        common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

        def start(role, *options):
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--scheduler-file", address_file]
            return subprocess.Popen([*command, *common, *options], stderr=subprocess.DEVNULL)

        scheduler = start("scheduler", "--port", "0")
        workers = [start("worker", "--no-nanny", "--nthreads=1", "--memory-limit=0") for _ in range(int(sys.argv[1]))]
        try:
            with Client(scheduler_file=address_file, timeout=60) as client:
                client.wait_for_workers(len(workers), timeout=60)
            measure(json.loads(address_file.read_text())["address"], scheduler, workers, sys.argv[2:])
        finally:
            for process in (scheduler, *workers):
                process.kill()
                process.wait()


if __name__ == "__main__":
    main()
