"""The build_binary shim."""

import shutil
from pathlib import Path

import pytest
from helpers import limit_memory
from kenlm_shim_helpers import ENTRIES, KENLM_DIRECTORY, query_log_probs, run_shim, write_arpa

from ngramlm.shims.main import invoke


@pytest.fixture
def capture(capfdbinary):
    shutil.copy(KENLM_DIRECTORY / "m.arpa", "m.arpa")
    return capfdbinary


@pytest.mark.parametrize(
    ("name", "flags"), [("trie", "trie"), ("trie-unspelled", "-v -w after trie"), ("split", "trie -s -a 256")]
)
def test_trie_has_the_bytes_of_kenlm(capture, name, flags):
    assert run_shim(capture, f"build_binary {flags} m.arpa out.gz") == b""
    assert Path("out.gz").read_bytes() == (KENLM_DIRECTORY / f"{name}.bin").read_bytes()


@pytest.mark.parametrize("is_on_disk", [False, True])
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("probing", "-p 2.5 probing"),
        ("probing-unspelled", "-v"),
        ("quantized", "trie -q 4 -b 3"),
        ("quantized-split", "-q 3 -b 5 -a 2 trie"),
    ],
)
def test_binary_has_the_header_size_and_scores_of_kenlm(capture, name, flags, is_on_disk):
    with limit_memory(1500 if is_on_disk else 1 << 30):
        run_shim(capture, f"build_binary -S 1G -T prefix {flags} m.arpa out")
    actual, expected = Path("out").read_bytes(), (KENLM_DIRECTORY / f"{name}.bin").read_bytes()
    assert (actual[:136], len(actual)) == (expected[:136], len(expected))
    expected_scores = [float(score) for score in (KENLM_DIRECTORY / f"{name}.scores").read_text().split()]
    scores = query_log_probs(capture, "out", (KENLM_DIRECTORY / "text.txt").read_bytes())
    assert scores == pytest.approx(expected_scores, abs=1e-6)


def test_memory_hint_spills_to_the_temp_prefix(capture):
    with limit_memory():
        assert "missing" in run_shim(capture, "build_binary -S 1G -T missing/prefix m.arpa out", status=1)


def test_quantization_rounds_to_the_nearest_bin_mean_with_ties_upward(capture):
    # The bins (-9, -5, -4) and (-3, -2, -1) have the means -6 and -2, so -4 is a tie.
    log_probs = dict(zip("uvwxyz", [-9, -5, -4, -3, -2, -1], strict=True))
    unigrams = [*ENTRIES[:3], *(f"-1 {word} 0" for word in log_probs)]
    write_arpa([*unigrams, *(f"{log_prob} <s>_{word}" for word, log_prob in log_probs.items())])
    run_shim(capture, "build_binary -q 1 trie m.arpa out")
    assert query_log_probs(capture, "out", b"u\nv\nw\nx\ny\nz\n")[::2] == [-6, -6, -2, -2, -2, -2]


@pytest.mark.parametrize(
    ("flags", "entries", "expected"),
    [
        ("", ENTRIES[1:], [-0.5, -100.3125, -1]),
        ("-u -7", ENTRIES[1:], [-0.5, -7.3125, -1]),
        ("-u -7", ENTRIES, [-0.5, -2.3125, -1]),
        ("-i", [entry.replace("-0.5 <s>_a", "2.5e-1 <s>_a") for entry in ENTRIES], [0, -2.3125, -1]),
        ("-s", [entry for entry in ENTRIES if "s>" not in entry], [-0.75, -2.25, -2]),
        ("", ["-2 <unk>", "0 <s>", "-1 </s>", "-0.75 a"], [-0.75, -2, -1]),
        ("", [*ENTRIES[:5], "-3 <UNK> -4", *ENTRIES[5:]], [-0.5, -3.3125, -5]),
    ],
)
@pytest.mark.parametrize("layout", ["probing", "trie"])
def test_incomplete_or_irregular_model_has_the_backed_off_scores(capture, layout, flags, entries, expected):
    write_arpa(entries)
    run_shim(capture, f"build_binary {flags} {layout} m.arpa out")
    assert query_log_probs(capture, "out", b"a z\n") == expected


def test_options_line_is_not_recorded(capture):
    Path("m.arpa").write_bytes(b'# ngramlm {"lowercase": true}\n' + Path("m.arpa").read_bytes())
    run_shim(capture, "build_binary trie m.arpa out")
    assert Path("out").read_bytes() == (KENLM_DIRECTORY / "trie.bin").read_bytes()


def test_size_estimates_equal_kenlm_files_without_header_and_words(capture):
    header_bytes = 136
    expected = [
        (KENLM_DIRECTORY / f"{name}-unspelled.bin").stat().st_size - header_bytes for name in ("probing", "trie")
    ]
    word_bytes = (KENLM_DIRECTORY / "trie.bin").stat().st_size - expected[1]
    expected.append((KENLM_DIRECTORY / "quantized-split.bin").stat().st_size - word_bytes)
    assert invoke("build_binary", ["-q", "3", "-b", "5", "-a", "2", "m.arpa"]) == 0
    estimates = [int(line.split()[1]) for line in capture.readouterr().err.splitlines()[2:]]
    assert [*estimates[:2], estimates[-1]] == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-r lower m.arpa out", "does not implement the option -r"),
        ("-q 8 m.arpa out", "-q requires the type trie"),
        ("-b 8 trie m.arpa out", "-b requires -q"),
        ("-q 26 trie m.arpa out", "-q: expected an integer from 1 to 25, not '26'"),
        ("-q 8 -b 1 trie m.arpa out", "back-offs need at least 2 bits"),
        ("-p 1 m.arpa out", "-p must be above 1"),
        ("-u 1 m.arpa out", "-u must be a finite log10 probability"),
        ("-a -1 trie m.arpa out", "-a: expected an integer of at least 0"),
        ("tree m.arpa out", "the type must be probing or trie"),
        ("m.arpa m.arpa", "is the same file as the input"),
        ("", "the ARPA file is missing"),
    ],
)
def test_invalid_arguments_are_rejected(capture, arguments, message):
    assert message in run_shim(capture, f"build_binary {arguments}", status=2)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([entry for entry in ENTRIES if "</s>" not in entry], "the model has no </s>; -s allows that"),
        ([*ENTRIES, "0.5 a_b_</s>"], "the log probability '0.5' is above 0"),
    ],
)
def test_invalid_model_is_rejected_without_its_flag(capture, entries, message):
    write_arpa(entries)
    assert message in run_shim(capture, "build_binary m.arpa out", status=1)


def test_script_filters_builds_from_a_pipe_and_queries(run_script):
    write_arpa(ENTRIES)
    script = """
        echo a | filter single model:m.arpa filtered.arpa
        cat filtered.arpa | build_binary -a 255 -q 8 -v trie /dev/stdin lm.binary
        echo a b | query -v sentence lm.binary 2>&1
    """
    assert run_script(script) == "Total: -3.8125 OOV: 1\n"
