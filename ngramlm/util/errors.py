"""The errors and warnings that users see.

A message names a parameter in backticks, as in `skip_bad` or `normalize='nfc'`. The command shows its flag instead.
"""

import warnings


class NgramError(Exception):
    """The base class of ngramlm's errors. The message gives the cause and, where there is one, the remedy."""


class UsageError(NgramError, ValueError):
    """An option is out of range or conflicts with another."""


class WrongTypeError(UsageError, TypeError):
    """An argument has the wrong type."""


class InputError(NgramError):
    """An input file is invalid.

    Attributes:
        name: The file name.
        line: The line number, from 1, or None if the error concerns the whole file.
        cause: What is wrong, followed by the hint if there is one.
        problem: What is wrong, without the hint.
        hint: How to fix it, or "".
    """

    def __init__(self, name: str, line: int | None, cause: str, hint: str = "") -> None:
        super().__init__(name, line, cause, hint)
        self.name, self.line, self.problem, self.hint = name, line, cause, hint
        self.cause = f"{cause}; {hint}" if hint else cause

    def with_hint(self, hint: str) -> InputError:
        """Returns a copy of this error with another `hint`."""
        return InputError(self.name, self.line, self.problem, hint)

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}" if self.line is None else f"{self.name}:{self.line}: {self.cause}"


class WordError(NgramError):
    """A text option cannot be applied to `text`. The caller searches for that text to report its line."""

    def __init__(self, cause: str, text: str = "") -> None:
        super().__init__(cause)
        self.text = text


class NgramWarning(UserWarning):
    """The job continues, but its result may not be the intended one."""

    subject: str | None = None


def warn(message: str, subject: str | None = None) -> None:
    """Issues a warning, which starts with the name of its `subject`.

    None stands for the job's main input, which the command line names. An empty `subject` adds no name.
    """
    warning = NgramWarning(f"{subject}: {message}" if subject else message)
    warning.subject = subject
    warnings.warn(warning, stacklevel=2)


def quote(text: bytes | str, limit: int = 40) -> str:
    """Formats user text for a message: truncated to `limit` characters, with control characters escaped."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    return repr(text if len(text) <= limit else text[:limit] + "...")


def escape_unprintable(text: str) -> str:
    """Escapes control characters, and the bytes of a file name that are not UTF-8."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
