"""The result of fitting one source."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from skysift.models import SourceModel
from skysift.models.registry import parse_source

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Parameter:
    """A best-fit value with its confidence intervals, which have no width if it is `fixed`."""

    value: float
    lower_68: float
    upper_68: float
    lower_90: float
    upper_90: float
    unit: str = ""
    fixed: bool = False


@dataclass(frozen=True)
class CovarianceMatrix:
    """It omits parameters at a bound. It is singular if it has both `n_signal` and `flux`."""

    names: list[str]
    matrix: list[list[float]]


@dataclass(frozen=True)
class ProfileCurve:
    values: list[float]
    #: The best TS minus the best TS at each value.
    delta_ts: list[float]


@dataclass(frozen=True)
class Contour:
    x_name: str
    y_name: str
    #: For "68" and "90": lines, each a list of [x, y].
    lines: dict[str, list[list[list[float]]]]


@dataclass(frozen=True)
class BandPoint:
    """The fitted dN/dE at one true energy."""

    energy_gev: float
    flux: float
    flux_lower_68: float
    flux_upper_68: float
    flux_upper_90: float


@dataclass(frozen=True)
class FluxPoint:
    """The flux in a bin of true energy, as dN/dE at `energy_gev`."""

    min_energy_gev: float
    max_energy_gev: float
    energy_gev: float
    n_signal: float
    ts: float
    flux: float
    flux_lower_68: float
    flux_upper_68: float
    flux_upper_90: float
    is_upper_limit: bool


@dataclass(frozen=True)
class RankedEvent:
    sample: str
    #: As `Events.row`.
    row: int
    ra_deg: float
    dec_deg: float
    separation_deg: float
    #: The ratio of the signal's and the background's probability densities.
    signal_to_background: float
    #: The probability that the event is from the source, at the best fit.
    signal_probability: float
    error_deg: float | None = None
    #: In the sample's unit.
    energy: float | None = None
    mjd: float | None = None


@dataclass(frozen=True, repr=False)
class FitResult:
    """What `fit_source` returns. ``print`` gives the command's summary.

    Attributes
    ----------
    ts : float
        2 ln(L / L_background) at the best fit. It is no significance: see `search`.
    parameters : dict of str to Parameter
        "n_signal", "flux", "spectral_index" and so on. Each has ``value``, ``lower_68``,
        ``upper_68``, ``lower_90``, ``upper_90``, ``unit`` and ``fixed``.
    source : str
        The best-fit model's specification. `model` gives the object.
    pivot_energy_gev : float or None
        The energy at which "flux" is dN/dE.
    interval_method : {"wilks", "feldman-cousins"}
        The source of the critical values for "n_signal" and for fluxes.
    problems : list of str
        Why the fit is not `valid`.
    covariance : CovarianceMatrix or None
        With ``names`` and ``matrix``. None if there is no signal.
    profiles : dict of str to ProfileCurve
        For each free parameter, ``values`` and ``delta_ts``.
    contours : dict of str to Contour
        "spectrum" and "position", where their parameters are free.
    energy_range_gev : (float, float) or None
        The true energies that contribute the central 90% of the sensitivity.
    band, flux_points, ranked_events : list
        The rows of `tables`.

    Examples
    --------
    >>> import skysift
    >>> fit = skysift.fit_source(skysift.simulate("km3", 500, seed=1), "point:ra=40,dec=-30")
    >>> fit.is_upper_limit, fit.interval_method
    (True, 'feldman-cousins')
    """

    ts: float
    parameters: dict[str, Parameter]
    source: str
    pivot_energy_gev: float | None
    interval_method: Literal["wilks", "feldman-cousins"]
    problems: list[str]
    covariance: CovarianceMatrix | None
    profiles: dict[str, ProfileCurve]
    contours: dict[str, Contour]
    energy_range_gev: tuple[float, float] | None
    band: list[BandPoint]
    flux_points: list[FluxPoint]
    ranked_events: list[RankedEvent]
    event_count: int
    background: list[str]
    background_model: str | None
    notes: list[str]
    provenance: dict[str, Any]

    def __repr__(self) -> str:
        from skysift.output.fit_text import format_fit

        return format_fit(self)

    @property
    def valid(self) -> bool:
        """Whether the fit has no `problems`."""
        return not self.problems

    @property
    def is_upper_limit(self) -> bool:
        """Whether the 90% interval includes no signal, so that ``upper_90`` is a limit."""
        return self.parameters["n_signal"].lower_90 == 0

    @property
    def model(self) -> SourceModel:
        """The best-fit model."""
        return parse_source(self.source)[0]

    def tables(self) -> dict[str, Table]:
        """Tabulate the result, as in its ECSV files.

        Returns
        -------
        dict of str to astropy.table.Table
            "parameters" and, where they have rows, "spectrum", "flux_points" and "ranked_events".
        """
        from skysift.output.fit_files import build_fit_tables

        return build_fit_tables(self)

    def figures(self) -> dict[str, Figure]:
        """Plot the result.

        Returns
        -------
        dict of str to matplotlib.figure.Figure
            "profiles" and, where they apply, "spectrum", "contour-spectrum" and "contour-position".
        """
        from skysift.plotting.fit_report import plot_fit

        return plot_fit(self)

    def save(self, directory: str | PathLike[str], overwrite: bool = False) -> None:
        """Write fit.json, the ECSV tables, figures and report.html.

        Parameters
        ----------
        directory : str or path
            The output directory, which is created if necessary.
        overwrite : bool
            Whether to replace existing files. An input file is never replaced.
        """
        from skysift.output.fit_files import save_fit
        from skysift.plotting.fit_report import write_fit_report

        save_fit(self, Path(directory), overwrite, write_fit_report)

    @staticmethod
    def load(directory: str | PathLike[str]) -> FitResult:
        """Load a saved fit.

        Parameters
        ----------
        directory : str or path
            The output directory of the fit.

        Returns
        -------
        FitResult
        """
        from skysift.output.fit_files import load_fit

        return load_fit(Path(directory))
