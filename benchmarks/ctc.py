"""Measures wav2vec2's word error rate with pyctcdecode at its default weights: ctc.py CORPORA SCRATCH

Speech is synthesized from held-out verses of `kjv`; each model is a 4-gram of its training text. Needs `jiwer`,
`pyctcdecode`, and the `piper` command (piper-tts) on PATH.
"""

import json
import sys
from pathlib import Path

import jiwer
import numpy as np
import speech
import torch
from huggingface_hub import hf_hub_download
from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2ForCTC

import ngramlm.kenlm

CORPORA, SCRATCH = map(Path, sys.argv[1:3])
WAV2VEC2 = "facebook/wav2vec2-base-960h"
SENTENCE_COUNT = 100


def compute_logits(sentences):
    """Returns wav2vec2's logits for the speech of each sentence, which are cached in `SCRATCH`."""
    if not (path := SCRATCH / "ctc/logits.npz").exists():
        extractor = Wav2Vec2FeatureExtractor.from_pretrained(WAV2VEC2)
        network, logits = Wav2Vec2ForCTC.from_pretrained(WAV2VEC2), []
        for samples in speech.synthesize_speech(sentences, path.parent):
            inputs = extractor(samples, sampling_rate=speech.SAMPLING_RATE, return_tensors="pt")
            logits.append(network(**inputs).logits[0].numpy())
        np.savez(path, *logits)
    return list(np.load(path).values())


def main():
    ngramlm.kenlm.install()
    import pyctcdecode

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    sentences = speech.select_held_out_verses(CORPORA)[:SENTENCE_COUNT]
    logits, references = compute_logits(sentences), list(map(speech.normalize_transcript, sentences))
    vocabulary_path = Path(hf_hub_download(WAV2VEC2, "vocab.json"))
    label_ids = json.loads(vocabulary_path.read_text())
    labels, training = sorted(label_ids, key=label_ids.get), speech.read_verses(CORPORA / "kjv.train.txt")

    def report_word_error(name, labels, model_path=None, unigrams=None):
        decoder = pyctcdecode.build_ctcdecoder(labels, model_path, unigrams)
        transcripts = [speech.normalize_transcript(decoder.decode(frames)) for frames in logits]
        print(f"| {name} | {jiwer.wer(references, transcripts):.1%} |", flush=True)
        decoder.cleanup()

    def estimate_model(**options):
        ngramlm.estimate(training, 4, raw=True, **options).save(path := SCRATCH / "ctc/lm.arpa")
        return str(path)

    print(f"{len(references)} sentences, {len(' '.join(references).split())} words")
    report_word_error("none", labels)
    report_word_error("`--raw --lowercase`", labels, lowercase_path := estimate_model(lowercase=True))
    report_word_error("the same, with the labels lowercased", list(map(str.lower, labels)), lowercase_path)
    report_word_error("`--raw --alphabet vocab.json`", labels, arpa_path := estimate_model(alphabet=vocabulary_path))
    model, binary_path = ngramlm.load(arpa_path), str(SCRATCH / "ctc/lm.bin")
    model.quantize(to="kenlm-trie").save(binary_path, to="kenlm-trie")
    report_word_error("the same as an 8-bit trie, with `unigrams`", labels, binary_path, model.vocabulary())
    report_word_error("the same without `unigrams`", labels, binary_path)


if __name__ == "__main__":
    main()
