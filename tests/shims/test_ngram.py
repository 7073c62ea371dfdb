"""Tests of the `ngram` shim's output. The model's transformations are tested separately."""

import math
import re
from pathlib import Path

import pytest
import reference
from helpers import generate_zipf_lines

import ngramlm
from ngramlm.readers import block_reader
from ngramlm.shims.main import invoke

OPEN_ARPA = """\\data\\
ngram 1=6
ngram 2=4
ngram 3=1

\\1-grams:
-2\t</s>
-99\t<s>\t-0.5
-3\t<unk>\t-0.25
-1.5\theat\t-1
-99\tnever
-5\tthe

\\2-grams:
-1\t<s> heat
-0.75\t<unk> </s>
-0.25\theat the
-0.125\tthe <unk>

\\3-grams:
-0.5\t<s> heat the

\\end\\
"""
CLOSED_ARPA = re.sub(r".*<unk>.*\n", "", OPEN_ARPA).replace("1=6", "1=5").replace("2=4", "2=2")


@pytest.fixture
def run_ngram(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(text, flags="", arpa=OPEN_ARPA):
        Path("lm").write_text(arpa)
        Path("text").write_bytes(text.encode(errors="surrogateescape"))
        status = invoke("ngram", ["-lm", "lm", "-ppl", "text", *flags.split()])
        stdout, stderr = capfd.readouterr()
        assert (status, stderr) == (0, "")
        return stdout

    return run


def format_summary(sentences, words, oovs, zeroprobs, log_prob):
    counts = (words - oovs - zeroprobs + sentences, words - oovs - zeroprobs)
    ppl, ppl1 = (f"{10 ** (-log_prob / count):.7g}" if count > 0 else "undefined" for count in counts)
    return (
        f"{sentences} sentences, {words} words, {oovs} OOVs\n"
        f"{zeroprobs} zeroprobs, logprob= {log_prob:.7g} ppl= {ppl} ppl1= {ppl1}\n"
    )


@pytest.mark.parametrize("arpa", [OPEN_ARPA, CLOSED_ARPA], ids=["open", "closed"])
@pytest.mark.parametrize("debug_level", [0, 1, 2])
def test_ppl_has_srilm_layout_and_backs_off_past_oovs(run_ngram, arpa, debug_level):
    first_tokens = (
        "\tp( heat | <s> ) \t= [2gram] 0.1 [ -1 ]\n"
        "\tp( the | heat ...) \t= [3gram] 0.3162278 [ -0.5 ]\n"
        "\tp( <unk> | the ...) \t= [OOV] 0 [ -inf ]\n"
        "\tp( </s> | <unk> ...) \t= [1gram] 0.01 [ -2 ]\n"
    )
    second_tokens = (
        "\tp( <unk> | <s> ) \t= [OOV] 0 [ -inf ]\n"
        "\tp( never | <unk> ...) \t= [1gram] 0 [ -inf ]\n"
        "\tp( </s> | never ...) \t= [1gram] 0.01 [ -2 ]\n"
    )
    sentences = (
        f"heat the zebra\n{first_tokens * (debug_level == 2)}{format_summary(1, 3, 1, 0, -3.5)}\n"
        f"<s> <unk> never </s>\n{second_tokens * (debug_level == 2)}{format_summary(1, 2, 1, 1, -2)}\n"
    )
    stdout = run_ngram("\n heat\tthe  zebra \r\n \n<s> <unk> never </s>", f"-debug {debug_level}", arpa)
    assert stdout == f"{sentences * (debug_level > 0)}file text: {format_summary(2, 5, 2, 1, -5.5)}"


@pytest.mark.parametrize(
    ("text", "flags", "arpa", "expected"),
    [
        ("heat the zebra", "-unk", OPEN_ARPA, (1, 3, 0, 0, -1 - 0.5 - 0.125 - 0.75)),
        ("heat the \udcff", "-unk", CLOSED_ARPA, (1, 3, 0, 1, -1 - 0.5 - 2)),
        ("zebra [oov]", "-unk -map-unk [oov]", OPEN_ARPA.replace("<unk>", "[oov]"), (1, 2, 0, 0, -3.5 - 3.25 - 0.75)),
        ("zebra <UNK>", "", OPEN_ARPA.replace("<unk>", "<UNK>"), (1, 2, 1, 0, -3 - 0.75)),
        ("heat the", "-order 2", OPEN_ARPA, (1, 2, 0, 0, -1 - 0.25 - 2)),
        ("heat the", "-no-sos", OPEN_ARPA, (1, 2, 0, 0, -1.5 - 0.25 - 2)),
        ("heat the", "-no-eos", OPEN_ARPA, (0, 2, 0, 0, -1 - 0.5)),
        ("<s> heat the </s>\nthe", "-no-sos -no-eos", OPEN_ARPA, (1, 3, 0, 0, -1 - 0.5 - 2 - 5)),
        ("heat </s> <s> heat", "", OPEN_ARPA, (1, 4, 0, 1, -1 - 3 - 1 - 3)),
        ("<s>\n</s>\n<s> </s>", "-debug 2", OPEN_ARPA, (3, 0, 0, 0, 3 * -2.5)),
        ("", "-debug 2", OPEN_ARPA, (0, 0, 0, 0, 0)),
        ("\n\n", "-debug 2 -no-sos", OPEN_ARPA, (0, 0, 0, 0, 0)),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_ppl_totals_follow_flags(run_ngram, text, flags, arpa, expected):
    assert run_ngram(text, flags, arpa).endswith(f"file text: {format_summary(*expected)}")


def test_no_sos_prints_empty_first_context(run_ngram):
    assert run_ngram("the heat heat", "-no-sos -no-eos -debug 2").splitlines()[1:4] == [
        "\tp( the |  ) \t= [1gram] 1e-05 [ -5 ]",
        "\tp( heat | the ) \t= [1gram] 0.03162278 [ -1.5 ]",
        "\tp( heat | heat ...) \t= [1gram] 0.003162278 [ -2.5 ]",
    ]


def test_token_lines_match_reference_across_blocks(run_ngram, monkeypatch):
    lines = [line for line in generate_zipf_lines(400) if line.strip()]
    ngramlm.estimate(lines[:300], order=3).save("trained.arpa")
    arpa = Path("trained.arpa").read_text()
    monkeypatch.setattr(block_reader, "BLOCK_SIZE", 200)
    stdout = run_ngram("\n".join(lines[300:]), "-unk -debug 2", arpa)
    *paragraphs, summary = stdout.split("\n\n")
    model = reference.Arpa(arpa)
    for paragraph, line in zip(paragraphs, lines[300:], strict=True):
        assert paragraph.startswith(f"{line}\n")
        log_probs = list(map(float, re.findall(r"\[ (\S+) \]", paragraph)))
        assert log_probs == pytest.approx(model.token_scores(line), rel=1e-6)
    assert float(summary.split()[11]) == pytest.approx(sum(map(model.score, lines[300:])), rel=1e-6)


def test_outputs_combine_in_one_call(run_ngram):
    stdout = run_ngram("heat", "-unk -write-lm copy -write-vocab vocab")
    assert stdout == f"file text: {format_summary(1, 1, 0, 0, -1 - 3)}"
    assert reference.Arpa(Path("copy").read_text()).log_probs == reference.Arpa(OPEN_ARPA).log_probs
    assert Path("vocab").read_text().split() == ["-pau-", "</s>", "<s>", "<unk>", "heat", "never", "the"]


def test_memuse_prints_to_standard_error(tmp_path, capfd):
    (tmp_path / "lm").write_text(OPEN_ARPA)
    assert invoke("ngram", ["-lm", str(tmp_path / "lm"), "-memuse"]) == 0
    stdout, stderr = capfd.readouterr()
    assert not stdout
    assert re.fullmatch(r"total memory [1-9]\d* \(\S+M\)\n", stderr)


@pytest.mark.parametrize("flags", ["-maxent", "-bayes 0", "-gen 5", "-debug 3 -ppl x", "-limit", "-ppl1 x", "-write x"])
def test_unimplemented_flag_is_rejected_by_name(capfd, flags):
    assert invoke("ngram", ["-lm", "lm", *flags.split()]) == 2
    assert flags.split()[0] in capfd.readouterr().err


def test_script_tunes_mixture_and_selects_it_by_field_15(tmp_path, monkeypatch, run_script):
    monkeypatch.chdir(tmp_path)
    # The mixture's likelihood for the text "a b" is (0.1 + 0.3 w) (0.4 - 0.3 w) 0.5, which is maximal at w = 0.5.
    for name, probabilities in {"first": (0.4, 0.1), "second": (0.1, 0.4)}.items():
        a, b, eos = map(math.log10, (*probabilities, 0.5))
        Path(name).write_text(f"\\data\\\nngram 1=4\n\n\\1-grams:\n{eos}\t</s>\n-99\t<s>\n{a}\ta\n{b}\tb\n\n\\end\\\n")
    stdout = run_script("""
        echo 'a b' | gzip > dev.gz
        for lm in first second; do ngram -lm $lm -ppl dev.gz -debug 2 >& $lm.ppl; done
        compute-best-mix lambda='0.9 0.1' precision=1e-6 first.ppl second.ppl >& mix.log
        weight=$(grep 'best lambda' mix.log | sed 's/.*(//; s/ .*//')
        ngram -lm first -mix-lm second -lambda $weight -write-lm mixed.gz
        for lm in first mixed.gz; do (echo $lm; zcat dev.gz | ngram -lm $lm -ppl - 2>&1) | paste -s -d ' '; done |
            sort -k 15,15g | cut -d ' ' -f 1,15
    """).split()
    assert stdout[::2] == ["mixed.gz", "first"]
    expected = [(0.25 * 0.25 * 0.5) ** (-1 / 3), (0.4 * 0.1 * 0.5) ** (-1 / 3)]
    assert list(map(float, stdout[1::2])) == pytest.approx(expected, rel=1e-5)
