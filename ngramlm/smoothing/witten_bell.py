"""Witten-Bell smoothing (Witten and Bell 1991, method C)."""

import numpy as np

from ngramlm.smoothing.method import Estimate, Siblings, Smoothing


class WittenBell(Smoothing):
    name = "witten-bell"
    has_backoff_form = True

    def apply(self, siblings: Siblings, discounts: tuple[float, ...]) -> Estimate:
        """The lower order gets the mass n(h) / (c(h) + n(h)), where n(h) distinct words follow h."""
        type_counts = np.diff(siblings.run.offsets) if siblings.counts.all() else siblings.run.sum(siblings.counts > 0)
        return siblings.distribute(pseudocount=type_counts)
