"""The classifier on MAGIC's events beside a plain forest, and Selectfit on KM3NeT's own fits."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold

from skysift.events.tables import read_table
from skysift.selection.classifier import train_classifier
from skysift.selection.columns import read_matrix
from skysift.selection.km3net import read_km3net
from skysift.selection.selectfit import train_selectfit
from skysift.selection.summary import format_selectfit_summary
from tests.public_data import DATA

BACKGROUND_FRACTIONS = (0.01, 0.05, 0.1)
KM3NET_FITS = {
    "muon_cc_498.root": ("prefit", "simplex", "gandalf"),
    "tracks_and_showers_v9.2.root": ("prefit", "simplex", "gandalf", "shower"),
    "basic_analysis_sample.h5": ("gandalf", "gandalf_median", "gandalf_mean"),
}


def compute_efficiencies(score, signal):
    cuts = np.quantile(score[~signal], 1 - np.array(BACKGROUND_FRACTIONS))
    return (score[signal, None] > cuts).mean(axis=0)


def validate_magic():
    table = read_table(DATA / "magic" / "magic04.data")
    rows, signal = read_matrix(table, table.colnames[:10]), np.asarray(table["col11"]) == "g"
    scores = {name: np.empty(len(table)) for name in ("plain", "skysift")}
    for train, test in StratifiedKFold(5, shuffle=True, random_state=1).split(rows, signal):
        plain = RandomForestClassifier(random_state=0).fit(rows[train], signal[train])
        scores["plain"][test] = plain.predict_proba(rows[test])[:, 1]
        scores["skysift"][test] = train_classifier(table[train], 11).apply(table[test])["score"]
    # Ties among a forest's votes would otherwise keep it below the stated background.
    rng = np.random.default_rng(0)
    scores = {name: score + 1e-9 * rng.random(len(score)) for name, score in scores.items()}
    resamples = rng.integers(len(table), size=(200, len(table)))
    bootstrap = {
        n: np.array([compute_efficiencies(s[r], signal[r]) for r in resamples])
        for n, s in scores.items()
    }
    print("MAGIC, five folds: efficiency at backgrounds", BACKGROUND_FRACTIONS)
    for name, score in scores.items():
        efficiency, error = (
            compute_efficiencies(score, signal).round(3),
            bootstrap[name].std(axis=0).round(3),
        )
        paired = (bootstrap[name] - bootstrap["plain"]).std(axis=0).round(3)
        print(f"  {name:9} {efficiency} +- {error}; error of the difference from plain {paired}")


def validate_km3net():
    for name, fits in KM3NET_FITS.items():
        table = read_km3net(DATA / "km3net" / name)
        pairs = {fit: [f"{fit}_zenith", f"{fit}_azimuth"] for fit in fits}
        model = train_selectfit(table, ["true_zenith", "true_azimuth"], pairs, angles="deg")
        print(f"\n{name}\n{format_selectfit_summary(model.report)}")


if __name__ == "__main__":
    validate_km3net()
    validate_magic()
