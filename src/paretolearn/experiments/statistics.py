"""Which methods differ: Friedman's test on ranks, and then Nemenyi's on each pair."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class Ranking:
    """Methods ranked within each block (a run, or a data set), with 1 the best.

    Attributes
    ----------
    mean_ranks : Series
        By method.
    p_value : float
        The chance of ranks this uneven if all methods are alike.
    critical_difference : float
        Two methods differ if `p_value` is below `ALPHA` and their mean ranks are further apart.
    """

    mean_ranks: pd.Series
    n_blocks: int
    p_value: float
    critical_difference: float

    def beats(self) -> np.ndarray:
        """Whether the method of a row is significantly better than that of a column."""
        ranks = self.mean_ranks.to_numpy()
        return (ranks - ranks[:, None] > self.critical_difference) & (self.p_value < ALPHA)

    def record(self) -> pd.DataFrame:
        """Each method's wins, draws and losses against the others."""
        wins, losses = self.beats().sum(axis=1), self.beats().sum(axis=0)
        counts = {"wins": wins, "draws": len(wins) - 1 - wins - losses, "losses": losses}
        return pd.DataFrame(counts, self.mean_ranks.index)

    def cliques(self) -> list[list[str]]:
        """The largest groups of two or more methods of which none beats another, best first."""
        order = np.argsort(self.mean_ranks.to_numpy(), kind="stable")
        names = self.mean_ranks.index[order]
        ends = (~self.beats()[np.ix_(order, order)]).sum(axis=1)
        return [
            list(names[start:end])
            for start, end in enumerate(ends)
            if end - start > 1 and (start == 0 or end > ends[start - 1])
        ]


def least_blocks(n_methods: int) -> int:
    """Fewer make the chi-squared approximation too rough, or the sign test unable to reject."""
    return 6 if n_methods == 2 else 5


def rank_methods(losses: pd.DataFrame) -> Ranking | None:
    """Test a (blocks x methods) table where less is better; None if it is too small for that.

    Methods with no value at all are left out, and then the blocks that have a missing value.
    """
    losses = losses.dropna(axis="columns", how="all").dropna()
    n_blocks, n_methods = losses.shape
    if n_methods < 2 or n_blocks < least_blocks(n_methods):
        return None
    ranks = losses.round(12).rank(axis="columns")  # so that the order of a sum breaks no tie
    if (ranks.nunique(axis="columns") == 1).all():
        p_value = 1.0
    elif n_methods == 2:  # Friedman's test is then the sign test, which can be exact
        wins = (ranks == 1).sum().tolist()
        p_value = stats.binomtest(wins[0], sum(wins)).pvalue
    else:
        p_value = stats.friedmanchisquare(*ranks.to_numpy().T).pvalue
    # Between two methods there is one pair, and its test is already made.
    difference = 0.0 if n_methods == 2 else critical_difference(n_methods, n_blocks)
    return Ranking(ranks.mean(), n_blocks, float(p_value), difference)


@cache
def critical_difference(n_methods: int, n_blocks: int) -> float:
    """The least difference of mean ranks that Nemenyi's test calls significant."""
    studentized_range = stats.studentized_range.ppf(1 - ALPHA, n_methods, np.inf)
    return float(studentized_range * np.sqrt(n_methods * (n_methods + 1) / (12 * n_blocks)))
