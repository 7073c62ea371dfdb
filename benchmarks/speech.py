"""Synthesized speech of held-out `kjv` verses, for the decoding benchmarks. Needs the `piper` command on PATH."""

import random
import re
import subprocess
import wave

import numpy as np
from huggingface_hub import hf_hub_download

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SAMPLING_RATE = 16_000
MAX_WORD_COUNT = 16


def read_verses(path):
    """Returns the lines of the tokenized corpus `path`, without the space before punctuation."""
    return [re.sub(r" (?=[^\w\s(])", "", line) for line in path.read_text().splitlines()]


def select_held_out_verses(corpus_directory):
    """Returns the short test verses that do not occur in the training text, in a fixed random order."""
    test, training = (set(read_verses(corpus_directory / f"kjv.{split}.txt")) for split in ("test", "train"))
    verses = sorted(verse for verse in test - training if len(verse.split()) <= MAX_WORD_COUNT)
    random.Random(0).shuffle(verses)
    return verses


def synthesize_speech(sentences, output_directory):
    """Yields the samples of each sentence at `SAMPLING_RATE`, replacing the WAV files in `output_directory`."""
    for path in output_directory.glob("*.wav"):
        path.unlink()
    hf_hub_download("rhasspy/piper-voices", VOICE + ".json")
    command = ["piper", "-m", hf_hub_download("rhasspy/piper-voices", VOICE), "-d", output_directory]
    options = ["--noise-scale", "0", "--noise-w-scale", "0"]  # Deterministic output.
    subprocess.run(command + options, input="\n".join(sentences), text=True, check=True)
    for path in sorted(output_directory.glob("*.wav")):  # File names are timestamps.
        with wave.open(str(path)) as wav:
            samples = np.frombuffer(wav.readframes(wav.getnframes()), np.int16) / 32768
            sample_count = len(samples) * SAMPLING_RATE // wav.getframerate()
        yield np.fft.irfft(np.fft.rfft(samples, norm="forward"), sample_count, norm="forward")


def normalize_transcript(text):
    """Returns `text` in lower case and without punctuation, for computing the word error rate."""
    return " ".join(re.findall(r"[\w']+", text.lower()))
