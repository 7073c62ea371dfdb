"""The registry of model file formats. Input formats are detected by content, and output formats by file name."""

from functools import partial
from importlib import import_module
from typing import Literal, NamedTuple

from ngramlm.io import files, outputs
from ngramlm.io.files import InputFile
from ngramlm.model.base import ArrayModel, LanguageModel
from ngramlm.model.quantization import is_quantized
from ngramlm.model.tries import ArrayTrieModel, list_ngrams
from ngramlm.readers.detection import KENLM_MAGIC
from ngramlm.storage import container
from ngramlm.storage.policy import StoragePolicy
from ngramlm.storage.workspace import Workspace
from ngramlm.text import fields
from ngramlm.text.vocabulary import MISSING, UNK
from ngramlm.util.errors import UsageError
from ngramlm.util.types import Path
lazy from ngramlm.formats.kenlm.probing import ProbingModel
lazy from ngramlm.formats.kenlm.writing import KenlmOptions
lazy from ngramlm.transform.unknown_word import renumber_words

FormatName = Literal["arpa", "nlm", "kenlm-probing", "kenlm-trie"]


class Format(NamedTuple):
    """A model file format. Its `module`, in this package, is imported on first use.

    The module defines `read(file, encoding, policy)` and the function `writer`, which takes `(model, file, jobs)`
    and the options of its format.
    """

    module: str
    magic: bytes
    suffixes: tuple[str, ...]
    writer: str = "write"


# The first match is used. ARPA matches any file.
FORMATS: dict[FormatName, Format] = {
    "nlm": Format("nlm", container.MAGIC[:4], (".nlm",)),
    "kenlm-probing": Format("kenlm", KENLM_MAGIC, (".bin", ".binary", ".klm"), "write_probing"),
    "kenlm-trie": Format("kenlm", KENLM_MAGIC, (".trie",), "write_trie"),
    "arpa": Format("arpa", b"", ("",)),
}


def read_model(path: Path, encoding: str | None, policy: StoragePolicy, lazy: bool = False) -> ArrayModel:
    with files.open_input(path) as file:
        model = read_open_model(file, encoding, policy)
    return model if lazy else verify_model(model, policy.jobs)


def verify_model(model: ArrayModel, jobs: int) -> ArrayModel:
    """Returns `model` after verifying its checksums, which pages in a mapped file."""
    for mapped in () if model.storage.workspace else model.storage.mapped_files:
        mapped.prefer_huge_pages()
    model.storage.verify(jobs)
    return model


def read_open_model(file: InputFile, encoding: str | None, policy: StoragePolicy) -> ArrayModel:
    module = import_module(f"ngramlm.formats.{FORMATS[detect_format(file)].module}")
    model: ArrayModel = module.read(file, encoding, policy)
    return model


def select_unk(model: ArrayModel, word: str, jobs: int) -> ArrayModel | None:
    """Returns a model that uses `word` as its OOV token, or None if `word` is not in the vocabulary."""
    (word_id,) = model.vocabulary.find(fields.from_strings([word]))
    if word_id in (UNK, MISSING):
        return model if word_id == UNK and not model.traits.closed_vocabulary else None
    vocabulary, old_ids = model.vocabulary.reassign_unk(word, keeps_old_unk=not model.traits.closed_vocabulary)
    if isinstance(model, ProbingModel):
        return model.renumber_words(vocabulary, old_ids)
    # A KenLM trie without word strings already has unpacked columns, and `list_ngrams` would reject it.
    if isinstance(model, ArrayTrieModel) and not model.storage.file.container:
        return renumber_words(model, vocabulary, old_ids, jobs)
    return renumber_words(list_ngrams(model, jobs), vocabulary, old_ids, jobs)


def write_model(
    model: LanguageModel,
    path: Path,
    jobs: int,
    to: FormatName | None = None,
    options_line: bool = True,
    word_strings: bool = True,
) -> None:
    check_write_options(path, to, options_line, word_strings)
    format = FORMATS[to or infer_format(path, is_quantized(model))]
    write = getattr(import_module(f"ngramlm.formats.{format.module}"), format.writer)
    if format.module == "arpa":
        write = partial(write, options_line=options_line)
    elif format.module == "kenlm":
        write = partial(write, options=KenlmOptions(word_strings))
    # KenLM's layouts are built locally, never on a cluster.
    workspace = Workspace() if format.module == "kenlm" else model.storage.get_workspace(jobs)
    with outputs.open_output(path) as file, workspace.open_write_session(), model.storage.guard():
        write(model, file, jobs)


def check_write_options(path: Path, to: FormatName | None, options_line: bool, word_strings: bool) -> None:
    """Raises UsageError if an option does not apply to the output format."""
    name = to or infer_format(path)
    if not options_line and name != "arpa":
        raise UsageError("`options_line=False` is for ARPA files")
    if not word_strings and FORMATS[name].module != "kenlm":
        raise UsageError(f"`word_strings=False` is for KenLM's binary files, but the output format is {name}")


def detect_format(file: InputFile) -> FormatName:
    return next(name for name, format in FORMATS.items() if file.header.startswith(format.magic))


def infer_format(path: Path, quantized: bool = False) -> FormatName:
    """Returns the format for the suffix of `path`. A quantized KenLM model gets the trie layout, which stores codes."""
    file_name = files.strip_compression_suffix(path).lower()
    name = next(name for name, format in FORMATS.items() if file_name.endswith(format.suffixes))
    return "kenlm-trie" if name == "kenlm-probing" and quantized else name
