"""KenLM's binary format, version 5, in the probing and trie layouts."""

from ngramlm.formats.kenlm import probing, probing_writer, trie
from ngramlm.formats.kenlm.header import ByteCursor, KenlmHeader
from ngramlm.io.files import InputFile
from ngramlm.model.base import ArrayModel
from ngramlm.storage.policy import StoragePolicy

write_probing, write_trie = probing_writer.write, trie.write


def read(file: InputFile, encoding: str | None, policy: StoragePolicy) -> ArrayModel:
    cursor = ByteCursor(policy.read_content(file), file.label)
    header = KenlmHeader.read(cursor)
    return trie.read(cursor, header, policy) if header.is_trie else probing.read(cursor, header)
