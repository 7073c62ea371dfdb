"""Progress bars, which only the command line enables. They appear once the program has run for a second."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

lazy from tqdm import tqdm

enabled = False
_QUIET_UNTIL = time.monotonic() + 1
_MIN_DELAY = 0.1  # A bar appears only after its first update, so it never shows 0.


def _create_bar(label: str, unit: str, total: int | None, is_scaled: bool) -> Any:
    delay = max(_QUIET_UNTIL - time.monotonic(), _MIN_DELAY)
    return tqdm(desc=label, unit=unit, total=total, unit_scale=is_scaled, delay=delay, leave=False, dynamic_ncols=True)


def track[Item](
    items: Iterable[Item],
    label: str,
    unit: str,
    get_size: Callable[[Item], int] | None = None,
    total: int | None = None,
    get_postfix: Callable[[Item], str] | None = None,
) -> Iterator[Item]:
    """Yields `items`, and shows their progress toward `total`. Without `get_size`, each counts as one."""
    if not enabled:
        yield from items
        return
    with _create_bar(label, unit, total, is_scaled=get_size is not None) as bar:
        for item in items:
            yield item
            if get_postfix:
                bar.set_postfix_str(get_postfix(item), refresh=False)
            bar.update(get_size(item) if get_size else 1)


def track_steps[Item](items: Iterable[Item], label: str, unit: str, total: int | None) -> Iterator[Item]:
    return track(items, label, unit, total=total)


class ByteProgress:
    """One bar for any number of files, which counts their bytes on disk, before decompression."""

    def __init__(self, label: str, total: int | None) -> None:
        self._bar = _create_bar(label, "B", total, is_scaled=True) if enabled else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def track[Item](self, items: Iterable[Item], position: Callable[[], int]) -> Iterator[Item]:
        """Yields the items read from one file. `position` returns the current byte offset."""
        reported = 0
        for item in items:
            yield item
            if self._bar is not None and (offset := position()) > reported:
                self._bar.update(offset - reported)
                reported = offset
