"""Stupid backoff (Brants et al. 2007), whose scores are not probabilities."""

import math

import numpy as np

from ngramlm.smoothing.method import Estimate, Siblings, Smoothing

BACKOFF_FACTOR = 0.4


class StupidBackoff(Smoothing):
    name = "stupid-backoff"
    is_normalized = False

    def apply(self, siblings: Siblings, discounts: tuple[float, ...]) -> Estimate:
        """S(w|h) = c(hw) / c(h) if hw was seen, and otherwise 0.4 S(w|h').

        An unseen context has no entry to store a backoff weight, so each score includes the higher orders' factors.
        """
        unpruned = siblings._replace(keep_mask=None, lower_probs=np.zeros(len(siblings.counts)))
        frequencies, backoffs = unpruned.interpolate()
        frequencies *= math.prod(
            [BACKOFF_FACTOR] * siblings.orders_above
        )  # The rounding of pow() is platform-dependent.
        return Estimate(frequencies, np.ones_like(backoffs))
