"""The base class of `Model` and its mixins."""

from functools import cached_property

from ngramlm.model.base import LanguageModel
from ngramlm.model.tries import map_columns


class ModelBase:
    _source: LanguageModel

    @property
    def _model(self) -> LanguageModel:
        """`_source` with its columns memory-mapped for scoring. Each access checks that its files are unchanged."""
        self._source.storage.check_unchanged()
        return self._mapped_model

    @cached_property
    def _mapped_model(self) -> LanguageModel:
        return map_columns(self._source)
