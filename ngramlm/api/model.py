"""The `Model` class: loading, saving, pickling, and the operations that take or return another model."""

import io
import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, Protocol, Unpack

from ngramlm.api import keywords, options
from ngramlm.api.decoding import DecoderMixin
from ngramlm.api.generating import GenerationMixin
from ngramlm.api.options import Unk, build_scorer
from ngramlm.api.scoring import ScoringMixin
from ngramlm.distributed.resources import Resources
from ngramlm.formats import nlm, registry
from ngramlm.formats.registry import FormatName
from ngramlm.io import files, outputs
from ngramlm.model.backoff import BackoffModel
from ngramlm.model.base import ArrayModel, LanguageModel
from ngramlm.model.tries import TrieModel, list_ngrams
from ngramlm.readers import sources
from ngramlm.readers.block_reader import Encoding
from ngramlm.readers.sources import Source
from ngramlm.storage.budget_policy import BudgetedStoragePolicy
from ngramlm.storage.policy import StoragePolicy
from ngramlm.tasks.difference import Difference, measure_difference
from ngramlm.tasks.filtering import Filter, FilterOptions
from ngramlm.tasks.oov import check_text_options_match
from ngramlm.tasks.selection import FilterReport
from ngramlm.text.vocabulary import MISSING, UNK
from ngramlm.tokenization.options import TextOptions
from ngramlm.util import threads
from ngramlm.util.errors import InputError, UsageError, WrongTypeError, quote, warn
from ngramlm.util.parameters import ParameterSpec, build_options, get_parameters, validate_arguments
from ngramlm.util.threads import Jobs
from ngramlm.util.types import Array, Path
lazy from ngramlm.api import transforms
lazy from ngramlm.api.filtering import run_filter
lazy from ngramlm.model.cache import CacheModel
lazy from ngramlm.model.mixture import MixtureModel
lazy from ngramlm.model.normalization import renormalize
lazy from ngramlm.model.sampling import context_sums
lazy from ngramlm.model.unigrams import lookup_words
lazy from ngramlm.transform.quantization.quantize import QuantizationConfig

Bits = Annotated[int | None, ParameterSpec(minimum=1, maximum=16)]


class ModelOrigin(NamedTuple):
    """The files that a model was loaded or estimated from, and its storage policy."""

    reload: Callable[[], Model] | None = None  # Reloads the model from its files when it is unpickled.
    model_files: Sequence[Path] = ()
    input_files: Sequence[Path] = ()  # The training files, which `save` must not overwrite.
    policy: StoragePolicy = StoragePolicy(1)  # The memory budget, if any, for quantizing and saving.


class Model(ScoringMixin, GenerationMixin, DecoderMixin):
    """A language model, from `estimate`, `load` or `train`. It is immutable and thread-safe.

    A text is a path, or an iterable of lines, of `pathlib.Path` files, or of lists of tokens or ids.
    """

    def __init__(self, source: LanguageModel, origin: ModelOrigin | None = None) -> None:
        self._source, self._origin = source, origin or ModelOrigin()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles a loaded model as its path, so that processes share one memory mapping."""
        if self._origin.reload is None:
            nlm.write(self._source, file := io.BytesIO(), 1)
            return _from_bytes, (file.getvalue(),)
        return _remake, (self._origin.reload, self._source.fingerprint)

    def __repr__(self) -> str:
        model = self._source
        return f"<ngramlm.Model with {len(model.vocabulary):,} words and {model.parameter_count:,} parameters>"

    def __contains__(self, word: object) -> bool:
        """Returns whether `word` is in the vocabulary, after applying the model's text options."""
        if not isinstance(word, str):
            return False
        return lookup_words(self._model, [word.removeprefix("\ufeff") or word])[0] not in (UNK, MISSING)

    @property
    def order(self) -> int | None:
        """The maximum n-gram order; None unless this is a back-off model."""
        return self._source.order if isinstance(self._source, BackoffModel) else None

    def info(self) -> dict[str, Any]:
        """Returns the model's sizes, options and provenance as a JSON-serializable dict."""
        info = self._source.describe()
        if (mean_sum := context_sums.get_mean_sum(self._source)) is not None:
            info["normalized"] &= context_sums.is_near_one(mean_sum, self._source)
            info["mean_sum"] = mean_sum
        return info

    def vocabulary(self) -> list[str]:
        """Returns the words, with `<unk>`, `<s>` and `</s>` first."""
        return list(self._model.vocabulary)[self._model.traits.first_word_id :]

    @validate_arguments(options.SCORING)
    def difference(
        self, quantized: Model, text: Source, *, jobs: Jobs = None, **arguments: Unpack[keywords.Scoring]
    ) -> Difference:
        """Measures the difference between another model's scores and this model's.

        Args:
            quantized: A quantized or pruned copy, with the same vocabulary.
            text: Text to score, as lines or paths.
        """
        sources.check_not_file_names(text)
        if quantized.vocabulary() != self.vocabulary():
            raise UsageError("`quantized` must have the same vocabulary as this model, in the same order")
        return measure_difference(build_scorer(self._model, arguments, jobs), quantized._model, text)

    @validate_arguments(options.FILTERING)
    def filter(
        self,
        text: Source,
        output: Path | None = None,
        *,
        output_dir: Path | None = None,
        against: Model | None = None,
        jobs: Jobs = None,
        **arguments: Unpack[keywords.Filtering],
    ) -> FilterReport:
        """Copies the records that meet the score thresholds, or the best ones. `filter_scores` returns the scores.

        Args:
            text: Input records, as lines, documents or paths.
            output: Output file, compressed according to its suffix; - is standard output.
            output_dir: Instead of `output`, a directory that gets one file per input, with the same name and format.
            against: General-domain model, for Moore-Lewis selection.
        """

        def build_filter(jobs: int | None) -> Filter:
            general = None if against is None else build_scorer(against._model, arguments, jobs)
            return Filter(build_scorer(self._model, arguments, jobs), general, build_options(FilterOptions, arguments))

        model_files = [*self._origin.model_files, *(against or self)._origin.model_files]
        resources = build_options(Resources, arguments)
        return run_filter(build_filter, text, output, output_dir, model_files, resources, jobs)

    @validate_arguments(options.SCORING)
    def filter_scores(
        self, text: Source, against: Model | None = None, *, jobs: Jobs = None, **arguments: Unpack[keywords.Scoring]
    ) -> Array:
        """Returns the score that `filter` gives each record. Lower is better, and an empty record has NaN.

        The score is the perplexity with each OOV word penalized, or with `against`, the cross-entropy difference.

        Args:
            text: Input records, as lines, documents or paths.
            against: General-domain model, for Moore-Lewis selection.
        """
        general = None if against is None else build_scorer(against._model, arguments, jobs)
        scorer = build_scorer(self._model, arguments, jobs)
        return Filter(scorer, general, FilterOptions(keep="100%")).compute_scores(text)

    @validate_arguments()
    def quantize(
        self,
        bits: Bits = None,
        *,
        levels: Annotated[int | None, ParameterSpec(minimum=2, maximum=1 << 16)] = None,
        backoff_bits: Bits = None,
        method: Literal["lloyd", "binning"] = "lloyd",
        to: FormatName | None = None,
        jobs: Jobs = None,
    ) -> Model:
        """Returns a smaller model, whose probabilities and back-off weights are indexes into codebooks.

        Args:
            bits: Bits per value; by default 8.
            levels: Number of quantization levels per codebook, instead of `bits`.
            backoff_bits: Bits per back-off weight; by default, the same as for probabilities.
            method: Codebook training method.
            to: The format it will be saved in. KenLM's needs reserved codebook entries, or else uses more bits.
        """
        config = transforms.build_quantization_config(bits, levels, backoff_bits, method, to)
        return _quantize(self, config, jobs, consume=False)

    @validate_arguments()
    def prune(
        self,
        threshold: Annotated[float | None, ParameterSpec(minimum=0)] = None,
        *,
        size: int | None = None,
        order: Annotated[int | None, ParameterSpec(minimum=1)] = None,
        vocab: Source | None = None,
        vocab_size: Annotated[int | None, ParameterSpec(minimum=1)] = None,
        method: Literal["refit", "stolcke"] = "refit",
        encoding: Encoding = None,
        jobs: Jobs = None,
    ) -> Model:
        """Returns a model restricted to a vocabulary, and then pruned by relative entropy.

        Args:
            threshold: Prune n-grams whose removal increases the perplexity by less than this fraction.
            size: Keep this many n-grams, unigrams included.
            order: Prune all n-grams above this order.
            vocab: Restrict the vocabulary to the words in this file.
            vocab_size: Keep only this many likeliest words.
            method: Refit the remaining n-grams to the original model, or keep their probabilities as Stolcke does.
        """
        policy = self._origin.policy
        if isinstance(self._source, BackoffModel):
            policy.require_memory(self._source.sizes, "pruning, which holds the whole model")
        jobs = policy.limit_jobs(threads.resolve_jobs(jobs))
        with self._source.storage.guard():
            model = transforms.prune_model(
                self._model, threshold, size, order, vocab, vocab_size, method, encoding, jobs
            )
        return Model(model, ModelOrigin(policy=policy))

    @validate_arguments()
    def renormalize(self, *, jobs: Jobs = None) -> Model:
        """Returns a model with the same n-grams, whose back-off weights make every context sum to 1."""
        policy = self._origin.policy
        if isinstance(self._source, BackoffModel):
            policy.require_memory(self._source.sizes, "renormalizing, which holds the whole model")
        jobs = policy.limit_jobs(threads.resolve_jobs(jobs))
        return Model(renormalize(list_ngrams(self._model, jobs), jobs), ModelOrigin(policy=policy))

    def mixed_with(self, others: Mapping[Model | Path, float] | WeightMapping) -> Model:
        """Returns the exact linear interpolation with other models, which scores and generates but cannot be saved.

        Args:
            others: Models or their paths, each with its weight. This model has the remaining weight.
        """
        if not isinstance(others, Mapping) or not all(isinstance(weight, numbers.Real) for weight in others.values()):
            raise WrongTypeError("`others` must map each model or path to a number")
        components = [(ensure_loaded(model), float(weight)) for model, weight in others.items()]
        weights = [1 - math.fsum(weight for _, weight in components), *(weight for _, weight in components)]
        if not all(weight > -1e-9 for weight in weights):
            raise UsageError(f"the weights of `others` must be non-negative and sum to at most 1, not {weights[1:]}")
        models = [self, *(model for model, _ in components)]
        mixture = MixtureModel([model._model for model in models], [max(weight, 0.0) for weight in weights])
        paths = [*model._origin.model_files for model in models]
        return Model(mixture, ModelOrigin(partial(self.mixed_with, dict(components)), paths))

    @validate_arguments()
    def with_cache(
        self,
        words: Annotated[int, ParameterSpec(minimum=1, below=1 << 31)],
        weight: Annotated[float, ParameterSpec(minimum=0, below=1)] = 0.12,
    ) -> Model:
        """Returns the model interpolated with a unigram cache, which is reset for each file or document.

        Args:
            words: Interpolate with a cache of this many recent words.
            weight: Interpolation weight of the cache.
        """
        origin = self._origin._replace(reload=partial(self.with_cache, words, weight))
        return Model(CacheModel(self._model, words, weight), origin)

    @validate_arguments()
    def save(
        self,
        path: Path,
        *,
        to: FormatName | None = None,
        unk: Unk = None,
        options_line: bool = True,
        word_strings: bool = True,
        jobs: Jobs = None,
    ) -> None:
        """Writes the model to a file atomically.

        Args:
            path: NAME.nlm is the native format; NAME.bin, .binary, .klm and .trie are KenLM's; any other name is ARPA.
                An additional suffix selects compression, and - is standard output.
            to: Model format, overriding the file extension.
            options_line: Start an ARPA file with the line that records its options. NeMo cannot read that.
            word_strings: Store the words in a KenLM binary. Without them, as with build_binary -v, it can only score.
        """
        outputs.check_not_an_input(path, self._origin.input_files)
        model, jobs = _apply_budget(self._source, self._origin.policy, jobs)
        if unk is not None and isinstance(model, ArrayModel):
            model.storage.verify(jobs)
            model = model.replace(model.traits, model.vocabulary.rename_unk(unk))
        registry.write_model(model, path, jobs, to, options_line, word_strings)


class WeightMapping(Protocol):
    """A mapping from models or paths to weights. `Mapping` has invariant keys, so it rejects `dict[str, float]`."""

    def items(self) -> Iterable[tuple[Model | Path, float]]: ...


@validate_arguments(options.LOADING)
def load(
    path: Path,
    *,
    encoding: Encoding = None,
    unk: str | None = None,
    lazy: bool = False,
    memory: int | str | None = None,
    temp_dir: Path | None = None,
    jobs: Jobs = None,
    **arguments: Unpack[keywords.Loading],
) -> Model:
    """Loads a model. The text options apply to a file that stores none.

    Args:
        path: An ARPA or .nlm file, optionally compressed; - is standard input.
        unk: The model's unknown-word token, if it is not <unk>.
        lazy: Memory-map a .nlm file without verifying it first.
        memory: Memory budget, such as 2G, for reading, quantizing and saving the model.
        temp_dir: Directory for temporary files; by default, the system's.
    """
    text_options = build_options(TextOptions, arguments).validate()
    policy = BudgetedStoragePolicy(memory, temp_dir, threads.resolve_jobs(jobs))
    stored = registry.read_model(path, encoding, policy, lazy)
    if unk is not None:
        stored = apply_unk_option(stored, unk, policy.jobs)
    model = stored.replace(stored.traits._replace(text=stored.traits.text.merge(text_options)))
    if text_options.rewrites_words and not (stored.traits.text.rewrites_words or stored.vocabulary.table.stores_hashes):
        check_text_options_match(model, files.get_display_name(path))
    if os.fspath(path) == files.STANDARD_STREAM or not os.path.isfile(path):
        return Model(model, ModelOrigin(policy=policy))
    if tokenizer := arguments.get("tokenizer"):
        arguments["tokenizer"] = os.path.abspath(tokenizer)
    if alphabet := arguments.get("alphabet"):
        arguments["alphabet"] = os.path.abspath(alphabet)
    path, temp_dir = os.path.abspath(path), policy.temp_dir
    reload = partial(
        load, path, encoding=encoding, unk=unk, lazy=lazy, memory=memory, temp_dir=temp_dir, jobs=jobs, **arguments
    )
    return Model(model, ModelOrigin(reload, [path], policy=policy))


def apply_unk_option(model: ArrayModel, unk: str, jobs: int) -> ArrayModel:
    """Returns the model with `unk` as its unknown-word token. Warns if `unk` is not in the vocabulary."""
    if (selected := registry.select_unk(model, unk, jobs)) is None:
        warn(f"the model does not list the word {quote(unk)}, so `unk` has no effect on it", model.storage.file.name)
    return selected or model


def adopt_unk_if_listed(model: Model, unk: str) -> Model:
    """Applies `unk` without a warning if it is absent, for commands where it also names the output's token."""
    assert isinstance(model._source, ArrayModel)
    selected = registry.select_unk(model._source, unk, model._origin.policy.jobs)
    return model if selected is None else Model(selected, model._origin._replace(reload=None))


def ensure_loaded(model: Model | Path) -> Model:
    return model if isinstance(model, Model) else load(model)


def load_and_quantize(load_model: Callable[[], Model], jobs: int | None, **options: Any) -> Model:
    """Quantizes in less memory than `Model.quantize`: the loaded model is private, so its columns are freed early."""
    options = {name: get_parameters(Model.quantize)[name].validate(value) for name, value in options.items()}
    config = transforms.build_quantization_config(**options)
    return _quantize(load_model(), config, jobs, consume=True)


def _quantize(model: Model, config: QuantizationConfig, jobs: int | None, consume: bool) -> Model:
    if transforms.is_already_quantized(model._source, config):
        return model
    policy = model._origin.policy
    source, jobs = _apply_budget(model._source, policy, jobs)
    with source.storage.guard():
        return Model(transforms.quantize_model(source, config, policy, jobs, consume), ModelOrigin(policy=policy))


def _apply_budget(model: LanguageModel, policy: StoragePolicy, jobs: int | None) -> tuple[LanguageModel, int]:
    """Returns the model, with a disk workspace if it would otherwise exceed the budget, and the thread count."""
    if isinstance(model, TrieModel) and model.storage.workspace is None:
        workspace = policy.choose_disk_workspace(model.sizes, held=model.storage.array_bytes)
        model = model if workspace is None else model.with_columns(workspace, workspace.unmap)
    return model, policy.limit_jobs(threads.resolve_jobs(jobs))


def _remake(reload: Callable[[], Model], fingerprint: str) -> Model:
    model = reload()
    if model._source.fingerprint != fingerprint:
        name = ", ".join(map(str, model._origin.model_files))
        raise InputError(name, None, "the file has changed since the model was pickled")
    return model


def _from_bytes(content: bytes) -> Model:
    return Model(nlm.from_bytes(content, "<pickle>"))
