import numpy as np
import pytest
from scipy.integrate import quad

from skysift import CutoffPowerLaw, LogParabola, PowerLaw, TabulatedSpectrum, UserError

EDGES = np.arange(2, 8.1, 0.5)


@pytest.mark.parametrize(
    ("spectrum", "formula"),
    [
        (CutoffPowerLaw(1.5, 3e4), lambda x: x**-1.5 * np.exp(-(x - 1) / 30)),
        (LogParabola(2.2, 0.2), lambda x: x ** (-2.2 - 0.2 * np.log(x))),
    ],
)
def test_integrals_match_quadrature(spectrum, formula):
    expected = [1e3 * quad(formula, 10 ** (x - 3), 10 ** (x - 2.5))[0] for x in EDGES[:-1]]
    assert spectrum.integrate(EDGES) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "energy dnde\n200 25\n1e4 1e-2\n2e5 2.5e-5\n",
        "energy[TeV],e2dnde\n200,7\n0.2,7\n",
        "log10(energy/GeV) log10(dnde)\n2.30103 2\n5.30103 -4\n",
    ],
)
def test_table_is_a_power_law_between_its_rows_and_zero_beyond(tmp_path, text):
    (path := tmp_path / "spectrum.txt").write_text(text)
    expected = PowerLaw(2).integrate(np.clip(EDGES, np.log10(200), np.log10(2e5)))
    assert TabulatedSpectrum(path).integrate(EDGES) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("energy dnde\n1e4 1\n1e5 1\n", "both sides of 1 TeV"),
        ("energy dnde\n100 0\n1e4 0\n1e5 1\n", "both sides of 1 TeV"),
        ("energy dnde\n100 1\n1e5 -1\n", "zero or more"),
        ("energy dnde\n100 1\n100 2\n1e5 1\n", "different in each row"),
        ("energy flux\n100 1\n1e5 1\n", "dnde or e2dnde"),
    ],
)
def test_invalid_table_is_refused(tmp_path, text, message):
    (path := tmp_path / "spectrum.txt").write_text(text)
    with pytest.raises(UserError, match=message):
        TabulatedSpectrum(path).evaluate(1e3)
