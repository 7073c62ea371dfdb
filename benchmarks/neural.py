"""Tokens a second for training and scoring, beside a plain float32 PyTorch loop: neural.py TEXT

Both run the same LSTM on the same text, in alternation.
"""

import itertools
import statistics
import sys
import time

import torch
from torch import nn

import ngramlm

SIZE, ROWS, STEPS, LINES = 384, 32, 32, 4000


class Plain(nn.Module):
    def __init__(self, words):
        super().__init__()
        self.embedding, self.lstm, self.output = nn.Embedding(words, SIZE), nn.LSTM(SIZE, SIZE), nn.Linear(SIZE, words)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        self.output.weight, self.dropout = self.embedding.weight, nn.Dropout(0.3)

    def forward(self, inputs, targets, state):
        hidden, state = self.lstm(self.dropout(self.embedding(inputs)), state)
        loss = nn.functional.cross_entropy(self.output(self.dropout(hidden)).flatten(0, 1), targets.flatten())
        return loss, tuple(part.detach() for part in state)


def plain_speeds(words, lines):
    numbers = {word: number for number, word in enumerate(words)}
    ids = torch.tensor([numbers[word] for line in lines for word in [*line.split(), "</s>"]])
    ids = ids[: len(ids) // ROWS * ROWS].view(ROWS, -1).t()
    network, speeds = Plain(len(words)), []
    optimizer = torch.optim.AdamW(network.parameters(), 0.003)
    for is_training in (True, False):
        start, state = time.perf_counter(), None
        with torch.set_grad_enabled(is_training):
            for inputs, targets in zip(ids[:-1].split(STEPS), ids[1:].split(STEPS), strict=True):
                loss, state = network.train(is_training)(inputs, targets, state)
                if is_training:
                    loss.backward()
                    nn.utils.clip_grad_norm_(network.parameters(), 0.5)
                    optimizer.step()
                    optimizer.zero_grad()
        speeds.append(ids.numel() / (time.perf_counter() - start))
    return speeds


def our_speeds(words, lines):
    speeds = []
    model = ngramlm.train(lines, lines[:9], epochs=1, vocab=words, on_epoch=lambda _, speed: speeds.append(speed))
    start = time.perf_counter()
    tokens = model.perplexity(lines).tokens
    return [*speeds, tokens / (time.perf_counter() - start)]


def main():
    words = ngramlm.estimate(sys.argv[1], 1, smoothing="mle").vocabulary()
    with open(sys.argv[1], encoding="utf-8") as file:
        lines = list(itertools.islice(file, LINES))
    rounds = [[*our_speeds(words, lines), *plain_speeds(words, lines)] for _ in range(3)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    print("| Job | Tokens a second | Plain loop | Ratio |\n|---|--:|--:|--:|")
    for job, ours, plain in zip(("training", "scoring"), medians, medians[2:], strict=False):
        print(f"| {job} | {ours:,.0f} | {plain:,.0f} | {ours / plain:.2f} |")


if __name__ == "__main__":
    main()
