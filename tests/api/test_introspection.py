"""Docstrings, signatures and type aliases cover the public API."""

import inspect
import pydoc
import re
import typing

import pytest
from helpers import run_cli

import ngramlm
from ngramlm import kenlm
from ngramlm.smoothing import registry


def iter_public_objects():
    for public_object in [getattr(ngramlm, name) for name in ngramlm.__all__] + [
        kenlm.Model,
        kenlm.State,
        kenlm.Config,
    ]:
        yield public_object.__name__, public_object
        for name, member in inspect.getmembers(public_object) if inspect.isclass(public_object) else ():
            is_method_or_property = callable(member) or isinstance(member, property)
            if (
                is_method_or_property
                and not name.startswith("_")
                and not hasattr(tuple, name)
                and not hasattr(Exception, name)
            ):
                yield f"{public_object.__name__}.{name}", member


@pytest.mark.parametrize("public_object", dict(iter_public_objects()).values(), ids=list(dict(iter_public_objects())))
def test_docstring_documents_every_parameter_and_field(public_object):
    names = (
        inspect.signature(public_object).parameters
        if inspect.isfunction(public_object)
        else getattr(public_object, "_fields", ())
    )
    assert public_object.__doc__
    assert [name for name in names if name != "self" and not re.search(rf"\b{name}[:`]", public_object.__doc__)] == []


def test_estimate_signature_has_keyword_for_each_cli_flag():
    signature = pydoc.plain(pydoc.render_doc(ngramlm.estimate)).partition("Estimates")[0]
    flags = re.findall(r"^  (?:-\w, )?--([a-z-]+)", run_cli("estimate", "--help")[0], re.MULTILINE)
    assert {flag for flag in flags if f"{flag.replace('-', '_')}:" not in signature} == {
        "output",
        "quiet",
        "to",
        "options-line",
        "word-strings",
        "help",
    }


def test_method_name_literal_matches_smoothing_registry():
    assert list(typing.get_args(registry.MethodName)) == list(registry.METHODS)
