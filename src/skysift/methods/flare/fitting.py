"""The best flare of each time profile, at given positions."""

from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import kernel
from skysift.likelihood.maximize import fit_spectrum
from skysift.likelihood.neighbours import SignalTables, StaticEventData, index_events
from skysift.methods.flare.box import find_edges, find_seeds, fit_box
from skysift.methods.flare.gaussian import compute_moments, fit_gaussian
from skysift.methods.flare.series import (
    FIT_SIZE,
    SCORE,
    START,
    STOP,
    Series,
    TimeTables,
    compute_window_exposures,
    gather_series,
    get_band,
    make_fit,
    order_times,
)

BOX, GAUSSIAN, LIGHT_CURVE = range(3)


class Profiles(NamedTuple):
    """The time profiles to fit."""

    kinds: Ints
    #: A light curve's edges, its flux between them, and its mean over the exposure of each band.
    edges_mjd: Floats
    flux: Floats
    mean_flux: Floats


@kernel
def compute_time_weights(
    tables: TimeTables, profiles: Profiles, kind: int, series: Series, fit: Floats
) -> Floats:
    """Each event's density in time under a fitted profile, over that of a steady source."""
    mjd, weights = series.mjd, np.zeros(len(series.mjd))
    if kind == BOX:
        exposure = compute_window_exposures(tables, series, fit[START : STOP + 1])[0]
        for i in range(len(mjd)):
            if fit[START] <= mjd[i] <= fit[STOP]:
                weights[i] = 1 / max(exposure, tables.min_exposure)
    elif kind == GAUSSIAN:
        centre, sigma = (fit[START] + fit[STOP]) / 2, (fit[STOP] - fit[START]) / 2
        exposure = compute_moments(tables, series, centre, sigma)[0]
        for i in range(len(mjd)):
            weights[i] = np.exp(-0.5 * ((mjd[i] - centre) / sigma) ** 2) / exposure
    else:
        mean_flux, edge_count = profiles.mean_flux[get_band(tables, series.dec)], 0
        for i in range(len(mjd)):
            while edge_count <= len(profiles.flux) and profiles.edges_mjd[edge_count] <= mjd[i]:
                edge_count += 1
            if mean_flux > 0 and 0 < edge_count <= len(profiles.flux):
                weights[i] = profiles.flux[edge_count - 1] / mean_flux
    return weights


@kernel
def fit_profiles(
    tables: TimeTables, profiles: Profiles, kinds: Ints, series: Series, signal: SignalTables
) -> Floats:
    """A fit for each of `kinds`. The penalty can make a score negative."""
    fits = np.empty((len(kinds), FIT_SIZE))
    edges, seeds = find_edges(tables, series), np.empty((0, 2), np.int64)
    for k, kind in enumerate(kinds):
        fit = make_fit(series, 0.0, 0.0, 0.0, tables.knots_mjd[0], tables.knots_mjd[-1])
        if kind == LIGHT_CURVE:
            ratio = compute_time_weights(tables, profiles, kind, series, fit)
            for i in range(len(ratio)):
                ratio[i] *= series.ratio[i]
            ts, count, column = fit_spectrum(
                ratio, series.category, signal.weights, np.int64(-1), signal.event_count
            )
            start, stop = profiles.edges_mjd[0], profiles.edges_mjd[-1]
            start, stop = max(start, fit[START]), min(stop, fit[STOP])
            fit = make_fit(series, ts, count, float(column), start, stop)
        elif len(series.mjd):
            if not len(seeds):
                seeds = find_seeds(tables, series, signal, edges)
            if kind == BOX:
                fit = fit_box(tables, series, signal, edges, seeds)
            else:
                fit = fit_gaussian(tables, series, signal, seeds)
        for column in range(FIT_SIZE):
            fits[k, column] = fit[column]
    return fits


@kernel
def score_targets(
    tables: TimeTables,
    profiles: Profiles,
    static: StaticEventData,
    signal: SignalTables,
    batch: tuple[Floats, Floats, Floats],
    target_ra: Floats,
    target_dec: Floats,
) -> Floats:
    """Scores as (trials, profiles, targets). `batch` has RA, declination and MJD."""
    ra, dec, mjd = batch
    scores = np.empty((len(ra), len(profiles.kinds), len(target_ra)))
    for trial in range(len(ra)):
        events = index_events(static, ra[trial], dec[trial])
        times = order_times(static, events, mjd[trial])
        for target in range(len(target_ra)):
            series = gather_series(events, times, signal, target_ra[target], target_dec[target])
            fits = fit_profiles(tables, profiles, profiles.kinds, series, signal)
            for k in range(len(fits)):
                scores[trial, k, target] = max(fits[k, SCORE], 0.0)
    return scores
