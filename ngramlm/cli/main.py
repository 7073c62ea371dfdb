"""The `ngramlm` command: dispatches to the subcommand, and maps exceptions to exit statuses."""

import os
import signal
import warnings
from importlib import import_module
from typing import Any, NoReturn

import click

import ngramlm
from ngramlm.cli import process
from ngramlm.cli.printing import print_message
from ngramlm.util.errors import NgramError, NgramWarning, UsageError
lazy from ngramlm.io.files import get_display_name

ERROR, USAGE, GATE_FAILED = 1, 2, 3
_COMMANDS = (
    "tokenize",
    "count",
    "estimate",
    "query",
    "perplexity",
    "generate",
    "predict",
    "quantize",
    "convert",
    "info",
    "check",
    "prune",
    "mix",
    "filter",
    "compare",
    "train",
    "install-shims",
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"ngramlm.cli.{cmd_name.replace('-', '_')}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # The consumer closed the pipe, as `head` does.
            return 0


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(ngramlm.__version__, prog_name="ngramlm")
def main() -> None:
    """Build n-gram language models from text, and use them.

    \b
    Example:
      ngramlm estimate train.txt -n 5 -o model.nlm
      ngramlm perplexity model.nlm test.txt
    """


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    context = click.get_current_context(silent=True)
    is_about_input = isinstance(message, NgramWarning) and message.subject is None
    print_message("warning", message, about=_describe_inputs(context.params) if context and is_about_input else None)


def _describe_inputs(arguments: dict[str, Any]) -> str:
    """Returns the text and counts that a command reads, or else its models."""
    if isinstance(arguments.get("text"), tuple):
        names = [*arguments["text"], *arguments.get("counts", ())] or ["-"]
    else:
        names = arguments.get("models") or [arguments["model"]]
    suffix = f" and {len(names) - 2:,} more" if len(names) > 2 else ""
    return ", ".join(map(get_display_name, names[:2])) + suffix


def invoke(arguments: list[str] | None = None) -> int:
    """Runs a command line and returns its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            warnings.simplefilter("always", NgramWarning)
            return int(main(arguments, prog_name="ngramlm", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return USAGE
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "ngramlm"
        print_message("error", f"{error.format_message()}\nTry '{command} --help'.")
        return USAGE
    except NgramError as error:
        print_message("error", error)
        return USAGE if isinstance(error, UsageError) else ERROR
    except MemoryError:
        print_message("error", "out of memory")
        return ERROR
    except OSError as error:
        has_directory = os.path.exists(os.curdir) and os.stat(os.curdir).st_nlink > 0
        print_message("error", error if has_directory else "the working directory no longer exists")
        return ERROR
    except click.Abort:
        return 128 + signal.SIGINT


def run() -> NoReturn:
    process.run_main(invoke)
