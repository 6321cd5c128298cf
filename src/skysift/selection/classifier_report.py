"""Evaluate a classifier on its test set."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skysift.arrays import Bools, Floats
from skysift.selection.metrics import (
    bin_energies,
    compute_quantile,
    estimate_fraction,
    estimate_pass_ratio,
)

_SHUFFLED_PER_CLASS = 2000


def evaluate_classifier(
    selected: Bools,
    first_score: Floats,
    signal: Bools,
    weight: Floats,
    energy: Floats | None,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """``selected`` is the classifier's decision, and ``first_score`` its first step's output."""
    efficiency = estimate_fraction(selected[signal], weight[signal])
    rejection = estimate_fraction(~selected[~signal], weight[~signal])

    # The first step is an ordinary forest, trained on all the same events.
    single_selected = select_at_efficiency(first_score, signal, weight, efficiency["value"], rng)
    single_rejection = estimate_fraction(~single_selected[~signal], weight[~signal])
    by_energy = [
        {"from": low, "to": high, **estimate_fraction(selected[mask], weight[mask])}
        for low, high, mask in ([] if energy is None else bin_energies(np.where(signal, energy, 0)))
    ]
    return {
        "held_out": len(selected),
        "efficiency": efficiency,
        "rejection": rejection,
        "background_passed": int(selected[~signal].sum()),
        "single_step_rejection": single_rejection,
        "single_step_background_passed": int(single_selected[~signal].sum()),
        "gain": estimate_pass_ratio(single_selected[~signal], selected[~signal], weight[~signal]),
        "accuracy_by_energy": by_energy,
    }


def select_at_efficiency(
    score: Floats, signal: Bools, weight: Floats, efficiency: float, rng: np.random.Generator
) -> Bools:
    """The mask that keeps ``efficiency`` of the signal. Tied scores are ordered at random."""
    score = score + 1e-9 * rng.random(len(score))
    return -score <= compute_quantile(-score[signal], weight[signal], efficiency)


def measure_importance(
    compute_scores: Callable[[Floats], Floats],
    features: list[str],
    rows: Floats,
    signal: Bools,
    weight: Floats,
    rng: np.random.Generator,
) -> list[dict[str, Any]]:
    """Permutation importance: the increase in the score's mean squared error, largest first."""
    classes = [rng.permutation(np.flatnonzero(c))[:_SHUFFLED_PER_CLASS] for c in (signal, ~signal)]
    sample_weight = np.concatenate([weight[mask] / weight[mask].sum() / 2 for mask in classes])
    indices = np.concatenate(classes)
    rows, signal = np.asfortranarray(rows[indices]), signal[indices]
    base_loss = (compute_scores(rows) - signal) ** 2
    importances: list[dict[str, Any]] = []
    for k, name in enumerate(features):
        original = rows[:, k].copy()
        rows[:, k] = rng.permutation(original)
        increase = (compute_scores(rows) - signal) ** 2 - base_loss
        rows[:, k] = original
        mean = float(np.sum(sample_weight * increase))
        error = float(np.sqrt(np.sum((sample_weight * (increase - mean)) ** 2)))
        importances.append({"feature": name, "value": mean, "error": error})
    return sorted(importances, key=lambda entry: -entry["value"])
