"""Measures whisper-tiny's word error rate with shallow fusion: fusion.py CORPORA SCRATCH {tune,test} [WEIGHT ...]

Speech is synthesized from held-out verses of `kjv`; the model is a 4-gram of its training text. Needs `jiwer`, and
the `piper` command (piper-tts) on PATH. Weight 0 is the network alone. Without weights, the default is measured.
"""

import functools
import sys
from pathlib import Path

import jiwer
import speech
import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import WhisperForConditionalGeneration, WhisperProcessor
from transformers.modeling_outputs import BaseModelOutput, Seq2SeqLMOutput

import ngramlm
from ngramlm.transformers import LogitsProcessor

CORPORA, SCRATCH = map(Path, sys.argv[1:3])
WHISPER = "openai/whisper-tiny"
SPLITS = {"tune": slice(0, 36), "test": slice(36, 96)}
GENERATION_OPTIONS = {"num_beams": 4, "max_new_tokens": 60, "language": "en", "force_unique_generate_call": True}

torch.set_num_threads(1)
torch.set_grad_enabled(False)
whisper, network = WhisperProcessor.from_pretrained(WHISPER), WhisperForConditionalGeneration.from_pretrained(WHISPER)
cache = {}  # For the current utterance: prefix -> (logits, keys and values of its last token in each layer).


def encode_speech(sentences, directory):
    """Returns the encoder's output for each sentence, which is cached in `directory`."""
    if not (path := directory / "encoded.pt").exists():
        outputs = []
        for samples in speech.synthesize_speech(sentences, directory):
            features = whisper(samples, sampling_rate=speech.SAMPLING_RATE, return_tensors="pt").input_features
            outputs.append(network.model.encoder(features).last_hidden_state)
        torch.save(outputs, path)
    return torch.load(path, mmap=True)


def cache_decoder(encoded):
    """Replaces `network.forward` by an equivalent that evaluates each prefix once, for all weights."""
    decoder = network.model.decoder
    cache.clear()

    def project(attention, inputs):
        return torch.stack([attention.k_proj(inputs), attention.v_proj(inputs)])

    def attend(attention, inputs, keys_and_values):
        heads = (x.unflatten(-1, (attention.num_heads, -1)) for x in (attention.q_proj(inputs), *keys_and_values))
        outputs = scaled_dot_product_attention(*(x.transpose(1, 2) for x in heads))
        return attention.out_proj(outputs.transpose(1, 2).flatten(2))

    cross_states = [project(layer.encoder_attn, encoded) for layer in decoder.layers]

    def evaluate_prefixes(prefixes):
        if not (prefixes := [prefix for prefix in dict.fromkeys(prefixes) if prefix and prefix not in cache]):
            return
        evaluate_prefixes([prefix[:-1] for prefix in prefixes])
        hidden = decoder.embed_tokens(torch.tensor(prefixes)[:, -1:])
        hidden, states = hidden + decoder.embed_positions.weight[len(prefixes[0]) - 1], []
        for i, layer in enumerate(decoder.layers):
            inputs = layer.self_attn_layer_norm(hidden)
            states.append(project(layer.self_attn, inputs))
            history = [
                torch.stack([cache[prefix[:length]][1][i] for prefix in prefixes], 1)
                for length in range(1, len(prefixes[0]))
            ]
            hidden = hidden + attend(layer.self_attn, inputs, torch.cat([*history, states[i]], 2))
            inputs = layer.encoder_attn_layer_norm(hidden).transpose(0, 1)
            hidden = hidden + attend(layer.encoder_attn, inputs, cross_states[i]).transpose(0, 1)
            hidden = hidden + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden))))
        logits = network.proj_out(decoder.layer_norm(hidden))
        cache.update(zip(prefixes, zip(logits, torch.stack(states).unbind(2), strict=True), strict=True))

    @functools.wraps(type(network).forward.__get__(network))
    def forward(decoder_input_ids, **_):
        evaluate_prefixes(prefixes := list(map(tuple, decoder_input_ids.tolist())))
        return Seq2SeqLMOutput(logits=torch.stack([cache[prefix][0] for prefix in prefixes]))

    network.forward = forward


def transcribe(encoded, processor, timestamps):
    inputs = {"encoder_outputs": BaseModelOutput(encoded), "logits_processor": [processor], "use_cache": False}
    tokens = network.generate(**inputs, **GENERATION_OPTIONS, return_timestamps=timestamps)
    return whisper.decode(tokens[0], skip_special_tokens=True)


def load_data(split):
    """Returns the model, and the sentences and encoder outputs of `split`."""
    if not (path := SCRATCH / "fusion.nlm").exists():
        training = [" " + verse for verse in speech.read_verses(CORPORA / "kjv.train.txt")]  # As Whisper writes text.
        whisper.tokenizer.save_pretrained(SCRATCH / "whisper")
        ngramlm.estimate(training, 4, tokenizer=SCRATCH / "whisper/tokenizer.json", keep_spaces=True).save(path)
    sentences = speech.select_held_out_verses(CORPORA)[SPLITS[split]]
    return ngramlm.load(path), sentences, encode_speech(sentences, SCRATCH / f"fusion-{split}")


def main():
    model, sentences, encoder_outputs = load_data(sys.argv[3])
    processors = [LogitsProcessor(model, whisper.tokenizer, float(weight)) for weight in sys.argv[4:]]
    processors = processors or [LogitsProcessor(model, whisper.tokenizer)]
    transcripts = {(processor, timestamps): [] for timestamps in (False, True) for processor in processors}
    for encoded in encoder_outputs:
        cache_decoder(encoded)
        for setting, texts in transcripts.items():
            texts.append(speech.normalize_transcript(transcribe(encoded, *setting)))
    references = list(map(speech.normalize_transcript, sentences))
    print(f"{len(references)} sentences, {len(' '.join(references).split())} words")
    for (processor, timestamps), texts in transcripts.items():
        print(f"weight={processor.weight} {timestamps=}: {jiwer.wer(references, texts):.1%}")


if __name__ == "__main__":
    main()
