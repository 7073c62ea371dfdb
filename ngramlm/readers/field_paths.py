"""Resolves dotted field names: `a.b` is either one key or a nested key, and `a.0` may be a list's first item."""

import re
from collections.abc import Callable, Mapping
from typing import Any

ABSENT = sentinel("ABSENT")

# Returns the members of a value by key, or None if it cannot have members.
MemberGetter = Callable[[Any], Mapping[str, Any] | None]
# Returns a list's item at an index, or `ABSENT` if the value is not a list or is too short.
ItemGetter = Callable[[Any, int], Any]

_INDEX = re.compile(r"(\d{1,9})(?:\.(.*))?", re.ASCII | re.DOTALL)


def find_keys(name: str, root: Any, get_members: MemberGetter, get_item: ItemGetter | None = None) -> list[Any] | None:
    """Returns the keys and list indexes of the field `name`, or None if it is absent.

    A literal dotted key takes precedence. Without `get_item`, no list is indexed.
    """
    if (members := get_members(root)) is None:
        if not get_item or not (match := _INDEX.fullmatch(name)) or (item := get_item(root, int(match[1]))) is ABSENT:
            return None
        inner_keys = [] if match[2] is None else find_keys(match[2], item, get_members, get_item)
        return None if inner_keys is None else [int(match[1]), *inner_keys]
    if name in members:
        return [name]
    for key, rest in _split_at_dots(name):
        if key in members and (inner_keys := find_keys(rest, members[key], get_members, get_item)):
            return [key, *inner_keys]
    return None


def resolve_new_field(name: str, root: Any, get_members: MemberGetter) -> list[str]:
    """Returns the key path at which to add the field `name`. Raises ValueError if that would overwrite a value."""
    if find_keys(name, root, get_members):
        raise ValueError(f"the document has the key {name!r} already")
    members = get_members(root) or {}
    for key, rest in _split_at_dots(name):
        if key in members:
            if members[key] is not None and get_members(members[key]) is None:
                raise ValueError(f"{key!r} holds no fields, so {rest!r} cannot be added to it")
            return [key, *resolve_new_field(rest, members[key], get_members)]
    return name.split(".")


def _split_at_dots(name: str) -> list[tuple[str, str]]:
    """Returns `(prefix, suffix)` for each dot in `name`, longest prefix first."""
    return [(name[:i], name[i + 1 :]) for i in range(len(name) - 1, -1, -1) if name[i] == "."]
