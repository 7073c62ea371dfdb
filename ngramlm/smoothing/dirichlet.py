"""Smoothing with a Dirichlet prior centered on the lower order (MacKay and Peto 1995)."""

from ngramlm.smoothing.method import CountStatistics, Discounts, Estimate, Siblings, Smoothing


class Dirichlet(Smoothing):
    name = "dirichlet"
    options = ("mu",)

    def __init__(self, mu: float = 200.0) -> None:
        self.mu = mu

    def fit(self, statistics: CountStatistics) -> Discounts:
        return Discounts((self.mu,))

    def apply(self, siblings: Siblings, discounts: tuple[float, ...]) -> Estimate:
        """p(w|h) = (c(hw) + mu p(w|h')) / (c(h) + mu)."""
        return siblings.interpolate(pseudocount=self.mu)
