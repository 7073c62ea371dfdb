"""The options line, `# ngramlm {json}`, which stores the model configuration in ARPA and counts files."""

from typing import Any
lazy import json

PREFIX = b"# ngramlm {"


def format_line(options: dict[str, Any]) -> bytes:
    return f"# ngramlm {json.dumps(options, sort_keys=True)}\n".encode() if options else b""


def parse_line(line: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(line[len(PREFIX) - 1 :]))
    except ValueError, RecursionError:
        raise ValueError("the `# ngramlm` line is not valid JSON") from None
