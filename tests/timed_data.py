"""Timed events with gaps and a seasonal rate, simulated independently of the package."""

from dataclasses import dataclass

import numpy as np

from skysift import Events

START_MJD, DAY_COUNT = 55000, 500


@dataclass(frozen=True)
class Observatory:
    """A flat array that sees zenith angles up to 70 degrees."""

    latitude_deg: float = 40.0
    is_night_only: bool = False
    seasonal_amplitude: float = 0.1

    def draw_intervals(self, rng):
        """Runs of 8 hours in MJD. One in ten is lost, and so is a period of 30 days."""
        starts = np.arange(0, DAY_COUNT, 1 if self.is_night_only else 1 / 3)
        starts = starts[(rng.random(len(starts)) > 0.1) & (np.abs(starts - 115) > 15)]
        return START_MJD + np.column_stack([starts, starts + 1 / 3])

    def draw_events(self, rng, count, intervals):
        mjd = rng.uniform(*intervals[rng.integers(len(intervals), size=2 * count)].T)
        rates = 1 + self.seasonal_amplitude * np.sin(2 * np.pi * mjd / 365.25)
        mjd = mjd[rng.uniform(0, 1 + self.seasonal_amplitude, len(mjd)) < rates][:count]
        zenith = np.arcsin(np.sin(np.radians(70)) * np.sqrt(rng.random(count)))
        ra_deg, dec_deg = self.to_equatorial(zenith, rng.uniform(0, 2 * np.pi, count), mjd)
        return Events(ra_deg, dec_deg, mjd, error_deg=rng.uniform(1, 3, count))

    def to_equatorial(self, zenith, azimuth, mjd):
        latitude = np.radians(self.latitude_deg)
        north, east = np.sin(zenith) * np.cos(azimuth), np.sin(zenith) * np.sin(azimuth)
        dec = np.arcsin(np.sin(latitude) * np.cos(zenith) + np.cos(latitude) * north)
        hour = np.arctan2(-east, np.cos(latitude) * np.cos(zenith) - np.sin(latitude) * north)
        sidereal_deg = 280.46061837 + 360.98564736629 * (mjd - 51544.5)
        return (sidereal_deg - np.degrees(hour)) % 360, np.degrees(dec)

    def draw_bursts(self, rng, count, intervals):
        """Columns of a catalogue of bursts that are in view and in the live time."""
        mjd = rng.uniform(*intervals[rng.integers(len(intervals), size=count)].T)
        zenith, azimuth = rng.uniform(0, 1, count), rng.uniform(0, 2 * np.pi, count)
        ra_deg, dec_deg = self.to_equatorial(zenith, azimuth, mjd)
        return {"ra": ra_deg, "dec": dec_deg, "mjd": mjd, "pos_error": rng.uniform(0, 5, count)}


def write_catalog(path, columns):
    np.savetxt(path, np.column_stack([*columns.values()]), header=" ".join(columns), comments="")
    return str(path)


def smear_directions(rng, ra_deg, dec_deg, sigma_deg):
    """Gaussian offsets along great circles."""
    distance = np.radians(sigma_deg) * rng.rayleigh(size=np.shape(sigma_deg))
    bearing, dec = rng.uniform(0, 2 * np.pi, np.shape(sigma_deg)), np.radians(dec_deg)
    sin_dec = np.sin(dec) * np.cos(distance) + np.cos(dec) * np.sin(distance) * np.cos(bearing)
    east = np.sin(bearing) * np.sin(distance) * np.cos(dec)
    shift = np.arctan2(east, np.cos(distance) - np.sin(dec) * sin_dec)
    return (ra_deg + np.degrees(shift)) % 360, np.degrees(np.arcsin(sin_dec))


def add_signal(rng, events, ra_deg, dec_deg, mjd):
    """The events, and one more from each true direction. It copies the rest from a real event at
    about that time."""
    order = np.argsort(events.mjd)
    templates = events.take(order[events.mjd[order].searchsorted(mjd).clip(0, len(order) - 1)])
    added = templates.columns() | {"mjd": mjd}
    added["ra_deg"], added["dec_deg"] = smear_directions(rng, ra_deg, dec_deg, templates.error_deg)
    columns = {name: np.append(values, added[name]) for name, values in events.columns().items()}
    return Events(**columns, samples=events.samples)
