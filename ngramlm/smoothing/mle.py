"""Maximum likelihood estimation, without smoothing."""

from ngramlm.smoothing.method import Estimate, Siblings, Smoothing


class MaximumLikelihood(Smoothing):
    name = "mle"

    def apply(self, siblings: Siblings, discounts: tuple[float, ...]) -> Estimate:
        """p(w|h) = c(hw) / c(h). Only the mass of pruned n-grams is assigned to the lower order."""
        return siblings.interpolate()
