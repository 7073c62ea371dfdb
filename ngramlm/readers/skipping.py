"""Input checks that span blocks and files: the lines that `skip_bad` skips, and the kind of value in the records."""

from typing import Literal, NamedTuple

from ngramlm.util.errors import InputError, warn

_MIN_LINES_FOR_ERROR_RATE = 100

Kind = Literal["text", "tokens", "ids"]


class FirstRecord(NamedTuple):
    """The kind and location of the first non-blank record in a sequence of records."""

    kind: Kind
    name: str
    line: int
    range_start: int = 0  # The byte offset from which `line` is counted.

    def check_kind(self, expected: Kind) -> None:
        """Raises InputError unless `kind` is `expected`. `skip_bad` does not apply: either kind may be the error."""
        if self.kind == expected:
            return
        cause = f"holds {self.kind}, but those before it hold {expected}"
        if self.range_start:
            raise InputError(self.name, None, f"the first record after byte {self.range_start:,} {cause}")
        raise InputError(self.name, self.line, f"this record {cause}")


class AlphabetSkips(NamedTuple):
    """The training sentences that `alphabet` skipped and kept."""

    skipped_count: int = 0
    kept_count: int = 0
    first_skip: InputError | None = None  # The location of the first skipped sentence, and the word that caused it.

    def merge(self, later: AlphabetSkips) -> AlphabetSkips:
        counts = self.skipped_count + later.skipped_count, self.kept_count + later.kept_count
        return AlphabetSkips(*counts, self.first_skip or later.first_skip)

    def report(self) -> None:
        """Warns about skipped sentences. Raises InputError if none was kept."""
        if (first := self.first_skip) is None:
            return
        summary = f"skipped {self.skipped_count:,} of {self.skipped_count + self.kept_count:,} sentences"
        summary += " for a letter or digit outside `alphabet`"
        if not self.kept_count:
            raise InputError(first.name, first.line, f"no text is left: {summary}, starting with {first.problem}")
        warn(f"{summary}, starting with {first.problem} on line {first.line}", first.name)


class SkipStats(NamedTuple):
    bad: int = 0
    undecodable: int = 0  # A subset of `bad`.
    good: int = 0  # Valid non-blank lines; counted only with `skip_bad`.
    first_error: InputError | None = None
    first_record: FirstRecord | None = None
    alphabet: AlphabetSkips = AlphabetSkips()

    def merge(self, later: SkipStats) -> SkipStats:
        """Returns the sum with the stats of `later` input. Raises InputError if the record kinds differ."""
        if self.first_record and later.first_record:
            later.first_record.check_kind(self.first_record.kind)
        counts = self.bad + later.bad, self.undecodable + later.undecodable, self.good + later.good
        firsts = self.first_error or later.first_error, self.first_record or later.first_record
        return SkipStats(*counts, *firsts, self.alphabet.merge(later.alphabet))

    def report(self) -> None:
        """Warns about skipped lines. Raises InputError if no line is valid, or if most are undecodable."""
        self.alphabet.report()
        if self.first_error is None:
            return
        error, line_count = self.first_error, self.bad + self.good
        if not self.good:
            summary = f"no line was valid, and {self.bad:,} were skipped"
        elif line_count >= _MIN_LINES_FOR_ERROR_RATE and self.undecodable > line_count / 2:
            summary = f"{self.undecodable:,} of {line_count:,} lines could not be decoded, which is too many to skip"
        else:
            noun = "line" if self.bad == 1 else "lines"
            return warn(f"skipped {self.bad:,} bad {noun}, starting with line {error.line}", error.name)
        raise InputError(error.name, error.line, f"{summary}; here: {error.problem}", error.hint)
