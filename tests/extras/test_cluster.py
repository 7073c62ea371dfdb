"""Distributed jobs on a Dask scheduler and two worker processes, on the loopback interface."""

import gzip
import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import pyarrow.parquet
import pytest
from helpers import generate_zipf_lines, run_cli, save_to_bytes

import ngramlm

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
LINES = generate_zipf_lines(20_000, vocabulary=3000)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    common_options = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        directory / "address",
    ]

    def start_process(role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *common_options, *options]
        return subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL)

    processes = [
        start_process("scheduler", "--port", "0"),
        *(start_process("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)),
    ]
    try:
        from distributed import Client

        with Client(scheduler_file=directory / "address", timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads((directory / "address").read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def input_paths(monkeypatch):
    monkeypatch.setattr("ngramlm.distributed.file_parts.SPLIT_SIZE", 20_000)
    Path("uncompressed").write_text("\n".join(LINES[:15_000]))
    Path("compressed").write_bytes(gzip.compress("\n".join(LINES[15_000:]).encode()))
    return [Path("uncompressed"), Path("compressed")]


def test_distributed_counts_and_models_match_local(cluster, input_paths):
    cluster_options = {"scheduler": cluster[0], "temp_dir": "."}
    assert save_to_bytes(ngramlm.count(input_paths, 4, **cluster_options)) == save_to_bytes(ngramlm.count(LINES, 4))
    options = {"prune": [1, 1], "min_count": 2, "lowercase": True, "smoothing": "katz"}
    assert save_to_bytes(ngramlm.estimate(input_paths, 4, **options, **cluster_options), "m.nlm") == save_to_bytes(
        ngramlm.estimate(LINES, 4, **options), "m.nlm"
    )
    assert run_cli("estimate", *input_paths, "--scheduler", cluster[0], "--temp-dir", ".")[0].encode() == save_to_bytes(
        ngramlm.estimate(LINES)
    )
    assert not list(Path().glob("ngramlm-*"))


@pytest.mark.parametrize("name", ["m.arpa", "m.nlm", "m.counts"])
def test_workers_write_output_without_client_reads(cluster, input_paths, name, monkeypatch):
    build = ngramlm.count if name == "m.counts" else ngramlm.estimate
    expected, result = save_to_bytes(build(LINES, 4), name), build(input_paths, 4, scheduler=cluster[0], temp_dir=".")
    monkeypatch.setattr("ngramlm.distributed.cluster._BYTES_PER_COPY", 100_000)
    monkeypatch.setattr(
        "ngramlm.storage.disk_columns.DiskColumn._read", lambda *_: pytest.fail("the client read a column")
    )
    assert save_to_bytes(result, name) == expected


def test_save_falls_back_to_client_when_workers_cannot_write(cluster, input_paths, monkeypatch):
    local_model, model = ngramlm.estimate(LINES), ngramlm.estimate(input_paths, scheduler=cluster[0], temp_dir=".")
    assert gzip.decompress(save_to_bytes(model, "m.arpa.gz")) == save_to_bytes(local_model)
    for name in ("m.trie", "m.nlm", "m.arpa"):
        assert save_to_bytes(model.quantize(4), name) == save_to_bytes(local_model.quantize(4), name)
    with monkeypatch.context() as patch:  # Simulates an output path that the workers cannot access.
        patch.setattr("os.path.abspath", lambda path: f"{path}.missing" if str(path).endswith("partial") else path)
        assert (save_to_bytes(model), save_to_bytes(model, "m.nlm")) == (
            save_to_bytes(local_model),
            save_to_bytes(local_model, "m.nlm"),
        )


def test_model_saves_after_cluster_shutdown(input_paths, monkeypatch):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as local_cluster:
        model = ngramlm.estimate(input_paths, scheduler=local_cluster.scheduler_address, temp_dir=".")
    monkeypatch.setattr("ngramlm.distributed.cluster._SECONDS_TO_RECONNECT", 0.2)
    assert save_to_bytes(model) == save_to_bytes(ngramlm.estimate(LINES))


@pytest.fixture
def empty_cluster():
    from distributed import LocalCluster

    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=0, threads_per_worker=1, **options) as local_cluster:
        yield local_cluster


def start_autoscaler(local_cluster, max_worker_count):
    """Makes `local_cluster` adaptive, and polls its scheduler once."""
    autoscaler = local_cluster.adapt(minimum=0, maximum=max_worker_count, interval="100ms")
    local_cluster.sync(autoscaler.target)


def test_adaptive_cluster_scales_up_from_zero_workers(empty_cluster, input_paths):
    start_autoscaler(empty_cluster, max_worker_count=1)
    model = ngramlm.estimate(input_paths, scheduler=empty_cluster.scheduler_address, temp_dir=".")
    assert save_to_bytes(model) == save_to_bytes(ngramlm.estimate(LINES))


def test_adaptive_cluster_may_start_workers_after_default_timeout(empty_cluster, input_paths, monkeypatch):
    monkeypatch.setattr("ngramlm.distributed.cluster._SECONDS_WITHOUT_WORKERS", 0.2)
    # The warning follows the default timeout, so no worker can start before that.
    monkeypatch.setattr(
        "ngramlm.distributed.cluster.warn", lambda *_, **__: start_autoscaler(empty_cluster, max_worker_count=1)
    )
    start_autoscaler(empty_cluster, max_worker_count=0)
    assert ngramlm.count(input_paths, scheduler=empty_cluster.scheduler_address, temp_dir=".")["<s>"] == len(LINES)


def test_adaptive_cluster_without_workers_warns_and_times_out(empty_cluster, input_paths, monkeypatch):
    monkeypatch.setattr("ngramlm.distributed.cluster._SECONDS_WITHOUT_WORKERS", 0.2)
    monkeypatch.setattr("ngramlm.distributed.cluster._SECONDS_TO_SCALE_UP", 0.3)
    start_autoscaler(empty_cluster, max_worker_count=0)
    with (
        pytest.warns(ngramlm.NgramWarning, match="has no worker; waiting"),
        pytest.raises(ngramlm.NgramError, match=r"started no worker in 0\.3 seconds"),
    ):
        ngramlm.count(input_paths, scheduler=empty_cluster.scheduler_address, temp_dir=".")


@pytest.mark.parametrize("filter_options", [{"keep": "10%"}, {"max_oov_rate": 0.1}], ids=str)
def test_distributed_filter_matches_local_on_shards_of_each_format(cluster, input_paths, filter_options):
    for name, seed in (("m.nlm", 1), ("general.nlm", 2)):
        ngramlm.estimate(generate_zipf_lines(900, seed=seed)).save(name)
    pyarrow.parquet.write_table(pyarrow.table({"t": LINES[:9000]}), "a.parquet", row_group_size=1000)
    Path("b.jsonl").write_text("\n".join(json.dumps({"t": line}) for line in LINES[9000:]))
    Path("c.jsonl").touch()
    Path("d.csv").write_text("n,t\n" + "".join(f'1,"{line}\n{line}"\n' for line in LINES[:1500]))
    inputs, model = list(map(Path, ["a.parquet", "c.jsonl", "b.jsonl", "d.csv"])), ngramlm.load("m.nlm")
    options = {"field": "t", "against": ngramlm.load("general.nlm"), "annotate": "m.d", **filter_options}
    local_summary = model.filter(inputs, output_dir="local", **options)
    assert 0 < local_summary.kept < local_summary.read
    assert model.filter(inputs, output_dir="remote", scheduler=cluster[0], temp_dir=".", **options) == local_summary
    assert all(("local" / path).read_bytes() == ("remote" / path).read_bytes() for path in inputs)


def test_distributed_filter_keeps_partition_columns(cluster):
    ngramlm.estimate(["a b"]).save("m.nlm")
    table = pyarrow.table({"t": ["a b", "b a"], "lang": ["de", "en"]})
    pyarrow.parquet.write_to_dataset(table, "in", ["lang"])
    ngramlm.load("m.nlm").filter("in", "out.parquet", field="t", keep="100%", scheduler=cluster[0], temp_dir=".")
    assert pyarrow.parquet.read_table("out.parquet").to_pydict() == table.to_pydict()


def test_distributed_perplexity_and_filter_match_local(cluster, input_paths):
    ngramlm.estimate(generate_zipf_lines(900, seed=1)).save("m.nlm")
    model = ngramlm.load("m.nlm")
    for variant in (model, model.with_cache(50)):
        assert variant.perplexity(input_paths, scheduler=cluster[0]) == variant.perplexity(input_paths)
    model.filter(input_paths, "local.gz", max_perplexity=30, annotate="p")
    model.filter(input_paths, "remote.gz", max_perplexity=30, annotate="p", scheduler=cluster[0], temp_dir=".")
    assert Path("remote.gz").read_bytes() == Path("local.gz").read_bytes()
    assert not list(Path().glob("ngramlm-*"))


def test_worker_error_reports_absolute_line_number(cluster, input_paths):
    Path("uncompressed").write_text("\n".join([*LINES[:9000], "a <s> b", *LINES[:99]]))
    with pytest.raises(ngramlm.InputError, match="uncompressed:9001: the sentence marker"):
        ngramlm.count(input_paths, scheduler=cluster[0], temp_dir=".")
    assert "needs named files" in run_cli("count", "--scheduler", cluster[0], "--temp-dir", ".", status=2)[1]


def test_count_rejects_scheduler_version_mismatch(cluster, input_paths, monkeypatch):
    monkeypatch.setattr(ngramlm, "__version__", "0.0.1")
    with pytest.raises(ngramlm.NgramError, match=r"ngramlm is .* on the scheduler, but 0\.0\.1 here"):
        ngramlm.count(input_paths, scheduler=cluster[0], temp_dir=".")


def test_temp_directory_is_writable_but_not_listable_by_other_users(cluster, input_paths):
    counts = ngramlm.count(input_paths, scheduler=cluster[0], temp_dir=".")
    (directory,) = Path().glob("ngramlm-*")
    assert {path.stat().st_mode & 0o777 for path in (directory, *directory.iterdir())} == {0o733, 0o644}
    assert counts["<s>"] == len(LINES)


def test_estimate_recovers_from_killed_worker(cluster, input_paths):
    finished = threading.Event()

    def kill_worker():
        while len(list(Path().glob("ngramlm-*/*"))) < 20 and not finished.is_set():
            time.sleep(0.002)
        if not finished.is_set():
            cluster[1][0].kill()

    kill_thread = threading.Thread(target=kill_worker)
    kill_thread.start()
    try:
        model = ngramlm.estimate(input_paths, 5, scheduler=cluster[0], temp_dir=".")
    finally:
        finished.set()
        kill_thread.join()
    assert cluster[1][0].poll() is not None
    assert save_to_bytes(model) == save_to_bytes(ngramlm.estimate(LINES, 5))


def test_count_fails_after_all_workers_exit(cluster, input_paths, monkeypatch):
    monkeypatch.setattr("ngramlm.distributed.cluster._SECONDS_WITHOUT_WORKERS", 0.5)
    monkeypatch.setattr("ngramlm.distributed.cluster._SECONDS_BETWEEN_CHECKS", 0.1)
    for worker in cluster[1]:
        worker.kill()
        worker.wait()
    with pytest.raises(ngramlm.NgramError, match="no worker"):
        ngramlm.count(input_paths, scheduler=cluster[0], temp_dir=".")
