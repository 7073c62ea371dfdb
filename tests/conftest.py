"""Hypothesis settings, pytest hooks and fixtures shared by the tests."""

import sys

import pytest
from helpers import TRAIN
from hypothesis import HealthCheck, Phase, is_hypothesis_test, settings

import ngramlm

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],  # Shrinking a failure can take many minutes.
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Reports a skipped test as a failure."""
    report = yield
    if report.skipped:
        report.outcome = "failed"
    return report


def pytest_collection_modifyitems(config, items):
    """Deselects tests marked `linux` on other platforms, since skipping them would count as a failure."""
    if sys.platform != "linux":
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("linux")])
        items[:] = [item for item in items if not item.get_closest_marker("linux")]


@pytest.fixture(autouse=True)
def change_to_temp_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


# Every block size, cache size and initial capacity, with a value that a few lines of text exceed.
SHRUNK_SIZES = {
    "ngramlm.formats.kenlm.probing._BYTES_PER_TASK": 64,
    "ngramlm.formats.listing._BYTES_PER_BLOCK": 256,
    "ngramlm.formats.listing._WORDS_PER_BLOCK": 64,
    "ngramlm.model.backoff._WORD_BATCH_SIZE": 4,
    "ngramlm.storage.disk._CHUNKS_PER_TASK": 4,
    "ngramlm.storage.disk_columns._INDEX_STEP": 8,
    "ngramlm.storage.arrays.LARGE_CHUNK_SIZE": 64,
    "ngramlm.storage.arrays.MAX_INITIAL_CAPACITY": 1,
    "ngramlm.storage.arrays.CHUNK_SIZE": 16,
    "ngramlm.io.compression._CHUNK_SIZE": 64,
    "ngramlm.storage.container._HUGE_PAGE": 128,
    "ngramlm.tasks.generation._MAX_BATCH_SIZE": 2,
    "ngramlm.readers.block_reader.BLOCK_SIZE": 128,
    "ngramlm.readers.block_reader.LINES_PER_BLOCK": 3,
    "ngramlm.tokenization.word_cache._MAX_CACHED_WORDS": 64,
    "ngramlm.counting.spill_buffer._EXTENTS_PER_FILE": 3,
}


@pytest.fixture(autouse=True)
def shrink_sizes_in_property_tests(request, monkeypatch):
    """Makes the small inputs of property tests run the growth, eviction and block boundary paths."""
    if is_hypothesis_test(request.function):
        for name, size in SHRUNK_SIZES.items():
            monkeypatch.setattr(name, size)


@pytest.fixture(scope="session")
def recipes(tmp_path_factory):
    """Returns the path of a 3-gram .nlm model of the recipes corpus."""
    path = tmp_path_factory.mktemp("models") / "recipes.nlm"
    ngramlm.estimate(TRAIN).save(path)
    return path
