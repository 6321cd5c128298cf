"""The binomial test: whether a catalogue has more small p-values than chance would give."""

import numpy as np
from scipy.special import betainc, betaln

from skysift.arrays import Floats


def compute_population_neg_log_p(neg_log_p: Floats) -> Floats:
    """For each k, -ln P(at least k of N independent p-values are at most the k-th smallest).

    The last axis of `neg_log_p` is the N sources, and that of the result is k = 1 to N.

    Examples
    --------
    >>> np.exp(-compute_population_neg_log_p(-np.log([0.5, 0.1]))).round(2).tolist()
    [0.19, 0.25]
    """
    log_p = np.sort(-np.asarray(neg_log_p, float))
    k = np.arange(1, log_p.shape[-1] + 1)
    tail = betainc(k, k[::-1], np.exp(log_p))
    # Where the tail underflows, its first term approximates it.
    first_term = k * log_p - np.log(k) - betaln(k, k[::-1])
    return 0.0 - np.log(tail, out=first_term, where=tail > np.finfo(float).tiny)
