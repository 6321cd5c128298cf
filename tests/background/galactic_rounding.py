from dataclasses import replace

import numpy as np

from skysift.sky.geometry import to_equatorial, to_galactic


def round_in_galactic(events, step_deg):
    angles = np.degrees(to_galactic(events.ra_rad, events.dec_rad))
    ra, dec = np.degrees(to_equatorial(*np.radians(np.round(angles / step_deg) * step_deg)))
    return replace(events, ra_deg=ra, dec_deg=dec)
