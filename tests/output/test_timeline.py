from dataclasses import replace

import numpy as np
import pytest

import skysift
from skysift.methods.timeline import make_timeline


def compute_live_days(mjd):
    """Live from MJD 55000 to 55100, except from 55020 to 55040."""
    return np.interp(mjd, [55000, 55020, 55040, 55100], [0, 20, 20, 80])


@pytest.mark.parametrize(("duration_days", "panel_count"), [(1e-3, 2), (5, 2), (40, 1)])
def test_timeline_is_saved_and_plotted(tmp_path, duration_days, panel_count):
    mjd, window = np.array([55010, 55050.0005, 55090]), (55050, 55050 + duration_days)
    timeline = make_timeline(mjd, np.array([1.0, 30, 0]), window, (55000, 55100), compute_live_days)
    assert len(timeline["panels"]) == panel_count
    assert timeline["panels"][0]["mjd"] == [55050.0005, 55010]
    assert timeline["panels"][0]["live_fraction"] == [1] * 40 + [0] * 40 + [1] * 120

    events = skysift.simulate("km3", 200, seed=1)
    result = skysift.search(events, "cone", at=(40, -50), radius=5, trials=9, seed=1)
    with pytest.raises(skysift.UserError, match="no timeline"):
        result.plot_timeline(1)
    details = {"mjd_start": window[0], "mjd_stop": window[1], "timeline": timeline}
    result = replace(result, candidates=[replace(result.candidates[0], details=details)])
    axes = result.plot_timeline(1).axes
    assert len(axes) == 2 * panel_count
    assert [segment[1, 1] for segment in axes[0].collections[0].get_segments()] == [30, 1]
    if duration_days < 1:
        result.save(tmp_path)
        assert "Events against time" in (tmp_path / "report.html").read_text()
        assert "55050.00100" in (tmp_path / "report.html").read_text()
