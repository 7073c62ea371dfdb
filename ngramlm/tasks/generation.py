"""Generates sentences."""

import re
import sys
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np

from ngramlm.model.sampling.predictor import SamplingParams
from ngramlm.readers import block_reader
from ngramlm.tasks.scoring import TextScorer
from ngramlm.text.render import StringLookup, render_rows
from ngramlm.text.vocabulary import EOS
from ngramlm.tokenization import pipeline
from ngramlm.tokenization.options import TextOptions
from ngramlm.util import threads
from ngramlm.util.errors import UsageError
from ngramlm.util.parameters import ParameterSpec
lazy from ngramlm.model.sampling.pool import borrow_predictor
lazy from ngramlm.tokenization import rewriting

_MAX_BATCH_SIZE = 512


class GenerationOptions(NamedTuple):
    seed: Annotated[int, ParameterSpec("Random seed; the same seed gives the same text.")] = 0
    prompt: Annotated[str, ParameterSpec("Text that every sentence starts with.")] = ""
    temperature: Annotated[float, ParameterSpec("Sampling temperature; 0 is greedy.", minimum=0, below=np.inf)] = 1.0
    top_k: Annotated[int | None, ParameterSpec("Sample from the k most probable words.", minimum=1)] = None
    top_p: Annotated[float, ParameterSpec("Probability mass for nucleus sampling.", above=0, maximum=1)] = 1.0
    max_words: Annotated[int, ParameterSpec("Maximum number of generated words per sentence.", minimum=0)] = 200
    allow_unk: Annotated[bool, ParameterSpec("Allow <unk> in the output.")] = False

    def to_sampling_params(self, bos: bool) -> SamplingParams:
        if self.temperature < 1e-300:  # Dividing by it could overflow.
            return SamplingParams(bos, self.allow_unk, top_k=1)
        return SamplingParams(bos, self.allow_unk, self.temperature, min(self.top_k or 0, 1 << 32), self.top_p)


def generate_sentences(scorer: TextScorer, count: int, options: GenerationOptions) -> Iterator[list[str]]:
    """Yields batches of sentences, each the prompt followed by generated words."""
    if re.search("[\ud800-\udfff]", options.prompt):  # Python decodes invalid bytes in argv to surrogates.
        raise UsageError("`prompt` is not valid UTF-8")
    model, params = scorer.model, options.to_sampling_params(scorer.options.bos)
    seed, max_words = options.seed % (1 << 64), min(options.max_words, sys.maxsize)
    block = next(block_reader.read_blocks([options.prompt], scorer.reader_config))
    # A KenLM file lacks its alphabet, which only a prompt needs: detokenization does not use the labels.
    omits_alphabet = not options.prompt and scorer.options.required.startswith("alphabet:")
    prompt_options = TextOptions() if omits_alphabet else scorer.options
    tokenized = pipeline.tokenize_block(block, prompt_options, scorer.reader_config, keep_blank=True)
    last_start = tokenized.sentence_offsets[-2]  # The prompt's last sentence is the one to continue.
    history = tokenized.lookup_ids(model.vocabulary)[0][last_start:-1]
    output_options = TextOptions() if scorer.reader_config.options.pretokenized else scorer.options
    # Earlier sentences are detokenized separately, since a tokenizer may omit the space before a sentence.
    previous_sentences = rewriting.detokenize_sentences(tokenized.tokens.select(slice(last_start)), output_options)
    prefix = tokenized.tokens.select(slice(last_start + 1, -1)).join(b" ").text.tobytes().decode()
    word_strings = model.vocabulary.get_strings()

    def sample_batch(batch: range) -> list[str]:
        with model.storage.guard(), borrow_predictor(model, params) as predictor:
            words = predictor.sample(history, seed, np.arange(batch.start, batch.stop), max_words)
            text, offsets = render_rows(StringLookup(word_strings, words), b" ")
        # Replacing the space after each `</s>` with LF marks where to split the text.
        text[offsets[1:][words == EOS] - 1] = ord("\n")
        lines = text.tobytes().decode(errors="replace").split("</s>\n")[:-1]
        lines = rewriting.detokenize([(prefix + line)[:-1] for line in lines], output_options)
        return [" ".join([*previous_sentences, line]) for line in lines] if previous_sentences else lines

    return threads.imap_ordered(sample_batch, _iter_batches(count), scorer.jobs)


def _iter_batches(count: int) -> Iterator[range]:
    """Yields ranges of sentence indexes of increasing size, so that a slow model's first output has low latency."""
    start = 0
    while start < count:
        stop = min(start + min(start // 4 + 1, _MAX_BATCH_SIZE), count)
        yield range(start, stop)
        start = stop
