"""Tests neural models. Training uses a GPU if one is available, so these tests also cover CUDA."""

import itertools
import json
import math
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    COMMAND,
    ROOT,
    TEST,
    TRAIN,
    assert_document_steps_equal_scores,
    assert_steps_equal_scores,
    generate_zipf_lines,
    load_from_bytes,
    run_cli,
    save_to_bytes,
)

import ngramlm
from ngramlm.neural import devices
from ngramlm.neural.config import NetworkConfig
from ngramlm.neural.network import FusedSoftmaxLoss, Network
from ngramlm.storage import container

TINY = {"embedding_size": 12, "hidden_size": 12, "jobs": 1}
LINES = TEST.read_text().splitlines()
CONFIGS = {
    "window": {"architecture": "window", "window": 3},
    "deep untied window": {"architecture": "window", "layers": 2, "tied": False, "hidden_size": 7, "continuous": True},
    "rnn": {"architecture": "rnn", "hidden_size": 9, "lowercase": True},
    "lstm": {"architecture": "lstm", "layers": 2, "min_count": 2},
    "continuous lstm": {"architecture": "lstm", "continuous": True},
}


@pytest.fixture(scope="module", params=CONFIGS)
def model(request):
    return load_from_bytes(
        save_to_bytes(ngramlm.train(TRAIN, TEST, epochs=2, **TINY | CONFIGS[request.param]), "m.nlm")
    )


def score_words(model, lines):
    records = b"".join(model.query(lines, words=True, format="json")).splitlines()
    return [word["log10_prob"] for record in records for word in json.loads(record)["words"]]


def test_next_word_distribution_is_normalized_and_matches_scores(model):
    for context in ("", "heat the", "zebra " * 20):
        log_probs = dict(model.predict(context, 10_000, allow_unk=True))
        assert sum(10**log_prob for log_prob in log_probs.values()) == pytest.approx(1, abs=1e-6)
        assert "<s>" not in log_probs
        assert log_probs["pan"] == pytest.approx(score_words(model, [f"{context} pan"])[-2], abs=1e-5)


def test_scores_are_independent_of_batching(model, monkeypatch):
    documents = ["\n".join(LINES[:size]) for size in (1, 8, 3)] + ["", "the " * 600]
    records = [json.dumps({"text": document}) for document in documents]
    batched = model.scores(records, field="text").log10_prob
    assert list(batched) == pytest.approx(
        [model.scores([record], field="text").log10_prob[0] for record in records], rel=1e-6
    )
    monkeypatch.setattr("ngramlm.readers.block_reader.BLOCK_SIZE", 50)
    assert model.perplexity([TEST, TEST]).log10_prob == pytest.approx(2 * batched[1], rel=1e-6)


def test_scores_are_causal(model):
    first, second = (
        score_words(model, [LINES[0], f"heat the oil {ending}", last]) for ending, last in [("in", "a"), ("and", "b")]
    )
    changed_index = len(LINES[0].split()) + 4
    assert first[:changed_index] == pytest.approx(second[:changed_index], abs=2e-6)
    assert first[changed_index + 1] != second[changed_index + 1]


def test_state_carries_across_lines_only_if_continuous(model):
    first, second = model.scores(["heat the", "heat the"]).log10_prob
    assert (abs(first - second) > 1e-5) == model.info()["continuous"]


@pytest.mark.parametrize("tied", [True, False])
def test_fused_softmax_loss_matches_autograd(tied):
    torch.manual_seed(0)
    network, inputs, targets = (
        Network(NetworkConfig("rnn", 4, 5, tied=tied), 9, [1]),
        torch.randint(9, (3, 2)),
        torch.arange(2, 8),
    )
    loss = torch.nn.functional.cross_entropy(network.compute_logits(network(inputs, None)[0].flatten(0, 1)), targets)
    expected = [gradient.to_dense() for gradient in torch.autograd.grad(loss, list(network.parameters()))]
    criterion = FusedSoftmaxLoss(network, 6, torch.float32)
    assert criterion.backpropagate(network(inputs, None)[0].flatten(0, 1), targets) == pytest.approx(6 * loss.item())
    for parameter, gradient in zip(network.parameters(), expected, strict=True):
        assert torch.allclose(parameter.grad, gradient, atol=1e-6)


@pytest.mark.parametrize("architecture", ["rnn", "lstm"])
def test_recurrent_model_learns_dependency_beyond_trigram_context(architecture):
    rng = random.Random(0)
    text = [f"open{(kind := rng.choice('AB'))} x y z close{kind}" for _ in range(1200)]
    network = ngramlm.train(
        text, text[:50], architecture, epochs=12, dropout=0.0, learning_rate=0.02, batch_tokens=48, tied=False, **TINY
    )
    assert 10 ** score_words(network, ["openA x y z closeA"])[4] > 0.9
    assert 10 ** score_words(ngramlm.estimate(text), ["openA x y z closeA"])[4] < 0.6


def test_early_stopping_returns_best_weights():
    epochs = []
    model = ngramlm.train(
        TRAIN,
        TEST,
        "rnn",
        epochs=200,
        dropout=0.0,
        learning_rate=0.05,
        on_epoch=lambda epoch, _: epochs.append(epoch),
        **TINY,
    )
    assert len(epochs) < 200
    assert epochs[-1].learning_rate < 0.05
    assert model.perplexity(TEST).perplexity == pytest.approx(
        min(epoch.validation_perplexity for epoch in epochs), rel=0.02
    )


def test_divergence_raises_error():
    with pytest.raises(ngramlm.NgramError, match="diverged"):
        ngramlm.train(TRAIN, TEST, "window", learning_rate=1e4, **TINY)


def test_resume_after_sigkill_writes_identical_model():
    arguments = ["train", TRAIN, "--valid", TEST, "--hidden-size", 8, "--embedding-size", 8, "--epochs", 9, "-j", 1]
    run_cli(*arguments, "-o", "uninterrupted.nlm", "--plot", "curve.svg")
    with subprocess.Popen([*COMMAND, *map(str, arguments), "-o", "m.nlm"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
    assert "different text or options" in run_cli(*arguments, "-o", "m.nlm", "--resume", "--seed", 1, status=1)[1]
    assert not run_cli(*arguments, "-o", "m.nlm", "--resume")[0].startswith("epoch 1\t")
    assert Path("m.nlm").read_bytes() == Path("uninterrupted.nlm").read_bytes()
    assert not Path("m.nlm.checkpoint").exists()
    assert "validation" in Path("curve.svg").read_text()


@pytest.mark.parametrize("config_name", CONFIGS)
def test_seed_determines_weights_with_or_without_resume(config_name):
    lines = generate_zipf_lines(600, 20)

    def train_weights(epochs, **options):
        model = ngramlm.train(lines, lines[:9], epochs=epochs, **TINY | CONFIGS[config_name], **options)
        return {name: array.tobytes() for name, array in model._model.weights.items()}

    train_weights(1, checkpoint="checkpoint")
    assert train_weights(2) == train_weights(2, checkpoint="checkpoint", resume=True) != train_weights(2, seed=1)


def test_train_command_writes_nothing_to_stderr():
    """Importing triton, as `torch.optim.Optimizer` does, prints a nanobind leak report at exit."""
    arguments = ["train", TRAIN, "--valid", TEST, "--hidden-size", 8, "--embedding-size", 8, "-j", 1, "-o", "m.nlm"]
    assert run_cli(*arguments, "--epochs", 1, "--device", "cpu")[1] == ""


def train_with_checkpoint(**options):
    return ngramlm.train(["a b", "b a"], ["a b"], epochs=1, checkpoint="checkpoint", **TINY, **options)


def test_resume_rejects_corrupt_checkpoint():
    weights = train_with_checkpoint()._model.weights["embedding.weight"].tobytes()
    content = Path("checkpoint").read_bytes()
    bit_flipped = bytearray(content)
    bit_flipped[content.index(weights)] ^= 1
    for corrupt_content in (b"", content[: len(content) // 2], bit_flipped):
        Path("checkpoint").write_bytes(corrupt_content)
        with pytest.raises(ngramlm.InputError, match=r"^checkpoint: the file is corrupt.*omit `resume`"):
            train_with_checkpoint(resume=True)


@pytest.mark.parametrize("content", [{"weight": torch.ones(2)}, torch.ones(2), Path("not a tensor")])
def test_resume_rejects_foreign_pytorch_file(content):
    torch.save(content, "checkpoint")
    with pytest.raises(ngramlm.InputError, match="not an ngramlm checkpoint"):
        train_with_checkpoint(resume=True)


def test_resume_rejects_checkpoint_in_0_2_0_format():
    with open("checkpoint", "wb") as file:
        container.write_container(file, {}, lambda: {"kind": "checkpoint"})
    with pytest.raises(ngramlm.InputError, match=r"checkpoint of ngramlm 0\.2\.0; omit `resume`"):
        train_with_checkpoint(resume=True)


def test_resume_rejects_checkpoint_with_different_vocabulary_size():
    train_with_checkpoint(vocab=["a", "b"])
    with pytest.raises(ngramlm.InputError, match="different text or options"):
        train_with_checkpoint(vocab=["a", "b", "c"], resume=True)


def test_resume_without_checkpoint_warns_and_trains_from_scratch():
    with pytest.warns(ngramlm.NgramWarning, match="no checkpoint at checkpoint"):
        resumed_model = train_with_checkpoint(resume=True)
    assert save_to_bytes(resumed_model, "m.nlm") == save_to_bytes(train_with_checkpoint(), "m.nlm")


@pytest.mark.parametrize("device", ["cpu", None])
def test_training_preserves_caller_rng_state(device):
    def sample_random_numbers():
        return [torch.rand(3, device=rng_device).tolist() for rng_device in ("cpu", devices.select_device(None))]

    torch.manual_seed(5)
    expected = sample_random_numbers()
    torch.manual_seed(5)
    ngramlm.train(TRAIN, TEST, epochs=1, device=device, **TINY)
    assert sample_random_numbers() == expected


@pytest.mark.parametrize("device", ["cpu", None])
def test_out_of_memory_error_names_parameters_to_lower(device, monkeypatch):
    monkeypatch.setattr(FusedSoftmaxLoss, "backpropagate", lambda _, features, targets: features.new_empty(1 << 55))
    with pytest.raises(ngramlm.NgramError, match=r"ran out of memory.*batch_tokens"):
        ngramlm.train(TRAIN, TEST, device=device, **TINY)


def test_tasks_accept_neural_model_unless_they_require_ngrams(model, recipes):
    assert model.generate(3, seed=1, max_words=9) == model.generate(3, seed=1, max_words=9, jobs=1)
    ngram = ngramlm.load(recipes, lowercase=model.info()["text"].get("lowercase", False))
    weight, _ = ngramlm.fit_weights([model, ngram], TEST)
    assert math.isfinite(ngram.mixed_with({model: weight}).with_cache(9).perplexity(TEST).perplexity)
    model.filter(TEST, "kept", max_perplexity=1e9)
    assert Path("kept").read_text() == TEST.read_text()
    assert ngramlm.compare([model, ngram], TEST)[0].parameters == sum(model.info()["by_layer"].values())
    for ngram_operation in (model.quantize, lambda: model.prune(1e-7), lambda: model.save("m.arpa")):
        with pytest.raises(ngramlm.NgramError, match="needs a back-off n-gram model"):
            ngram_operation()


def test_info_counts_parameters_by_layer_without_pytorch():
    model = ngramlm.train(TRAIN, TEST, "lstm", epochs=1, tied=False, **TINY)
    model.save("m.nlm")
    Path("torch.py").write_text("raise ImportError")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([".", *sys.path])}
    vocab_size = len(model.vocabulary())
    by_layer = json.loads(run_cli("info", "m.nlm", "--format", "json", env=environment)[0])["by_layer"]
    assert by_layer == {
        "embedding": 12 * vocab_size,
        "hidden 1": 4 * 12 * (12 + 12 + 2),
        "output": 13 * vocab_size,
    }
    assert "pip install '.[neural]'" in run_cli("perplexity", "m.nlm", TEST, env=environment, status=1)[1]


@pytest.mark.parametrize("architecture", ["window", "rnn", "lstm"])
def test_v1_golden_model_matches_numpy_reference(architecture):
    model = ngramlm.load(ROOT / f"tests/data/golden/v1.{architecture}.nlm")
    weights, ids = (
        model._model.weights,
        [model.vocabulary().index(word) for word in ["<s>", "the", "owl", "said", "</s>"]],
    )
    embeddings = weights["embedding.weight"].reshape(-1, 4)

    def apply_affine(weight, bias, inputs):
        return weights[f"hidden.{weight}"].reshape(-1, len(inputs)) @ inputs + weights[f"hidden.{bias}"]

    hidden, cell, context, total = np.zeros(4), np.zeros(4), np.zeros(8), 0
    for word, next_word in itertools.pairwise(ids):
        if architecture == "window":
            context = np.append(context[4:], embeddings[word])
            hidden = np.tanh(apply_affine("layers.0.weight", "layers.0.bias", context))
        else:
            preactivation = apply_affine("weight_ih_l0", "bias_ih_l0", embeddings[word])
            preactivation += apply_affine("weight_hh_l0", "bias_hh_l0", hidden)
            hidden = np.tanh(preactivation)
            if architecture == "lstm":
                input_gate, forget_gate, _, output_gate = np.split(1 / (1 + np.exp(-preactivation)), 4)
                cell = forget_gate * cell + input_gate * hidden[8:12]
                hidden = output_gate * np.tanh(cell)
        exp_logits = np.exp(embeddings @ hidden + weights["output.bias"])
        total += np.log10(exp_logits[next_word] / (exp_logits.sum() - exp_logits[ids[0]]))
    assert model.score("the owl said") == pytest.approx(total, abs=1e-5)


def test_max_minutes_stops_training_mid_epoch():
    options = [TRAIN, "--valid", TEST, "--embedding-size", 12, "--hidden-size", 12, "--epochs", 2, "-o", "m.nlm"]
    complete, truncated = (run_cli("train", *options, "--max-minutes", minutes)[0].splitlines() for minutes in (60, 0))
    assert (len(complete), len(truncated)) == (2, 1)
    assert complete[0].split("\t")[2:4] != truncated[0].split("\t")[2:4]
    assert math.isfinite(ngramlm.load("m.nlm").perplexity(TEST).perplexity)


@pytest.mark.parametrize(
    "config",
    [{"architecture": "window", "window": 1}, {"architecture": "window"}, {"architecture": "rnn"}, {"layers": 2}],
    ids=str,
)
def test_incremental_decoding_matches_sentence_scores(config):
    lines = generate_zipf_lines(200, 20)
    model = ngramlm.train(lines, lines[:9], epochs=1, embedding_size=6, hidden_size=10, **config)
    text = [line for line in lines if line.count(" ") == 4]
    for decoded_model, bos in ((model, True), (model, False), (model.mixed_with({ngramlm.estimate(lines): 0.5}), True)):
        assert_steps_equal_scores(decoded_model, text, bos)
    assert model.next_log10_probs(model.advance(model.begin(0), [])[1]).shape == (0, len(model.vocabulary()))


def test_incremental_decoding_matches_document_scores_if_continuous():
    lines = generate_zipf_lines(200, 20)
    model = ngramlm.train(lines, lines[:9], epochs=1, embedding_size=6, hidden_size=10, continuous=True)
    assert_document_steps_equal_scores(model, lines[:5])
