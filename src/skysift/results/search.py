"""The result of a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skysift.errors import ConfigurationError
from skysift.stats.sigma import convert_p_to_sigma

if TYPE_CHECKING:
    from os import PathLike

    from astropy.table import Table
    from matplotlib.figure import Figure

    from skysift.arrays import Floats
    from skysift.events.table import Events
    from skysift.methods.base import Candidate, Findings


@dataclass(frozen=True)
class PValueEstimate:
    """A p-value that is estimated rather than counted, with its 68% interval."""

    p: float
    low: float
    high: float


@dataclass(frozen=True)
class SurvivalCurve:
    """The null distribution of one statistic, subsampled for storage and plotting."""

    label: str
    observed: float
    #: Ascending values, the fraction of trials at or above each, and the tail fit there (or NaN).
    values: Floats
    survival: Floats
    fitted: Floats


@dataclass(frozen=True)
class MethodResult:
    """The part of a result that belongs to one method."""

    #: The method's label: its name, with a number appended if the search has it more than once.
    name: str
    #: This method's post-trial p, had it been run alone.
    p_post: float
    #: Maps, event columns, curve and notes. Its candidates are in `Result.candidates`.
    findings: Findings
    #: The null distributions of its most significant channels, best first.
    nulls: Sequence[SurvivalCurve]


@dataclass(frozen=True)
class SourceResult:
    """One catalogue source's fit, p-values and 90% upper limit. A flux is dN/dE at 1 TeV."""

    name: str
    ra_deg: float
    dec_deg: float
    #: The source's most significant channel, and the fit in it.
    method: str
    channel: str
    score: float
    n_signal: float
    spectral_index: float | None
    flux: float | None
    #: Corrected for the source's own channels, and for the whole search.
    p_pre: float
    p_post: float
    #: Mean numbers of detected signal events, or None. The error is Monte Carlo.
    n_signal_upper_limit: float | None = None
    n_signal_upper_limit_error: float | None = None
    n_signal_sensitivity: float | None = None
    flux_upper_limit: float | None = None
    flux_sensitivity: float | None = None


@dataclass(frozen=True, repr=False)
class Result:
    """The candidates and post-trial significance of a search. Print it for a summary.

    Attributes
    ----------
    events : Events
        The events that were searched: a scrambled dataset if `blind`.
    trials, seed : int
        The number of background trials, and their seed.
    exceeding : int
        The number of trials at least as extreme as the data.
    p_post_tail, p_post_deep : PValueEstimate or None
        The post-trial p extrapolated by the tail fit, and that from deep-tail sampling. Where
        the latter was requested and is None, `notes` gives the reason.
    candidates : sequence of Candidate
        Sorted by `p_post`, then by likelihood ratio.
    methods : sequence of MethodResult
        Each method's own result.
    null : SurvivalCurve
        The null distribution of the maximum -log10 p over all channels and methods.
    blind : bool
        Whether the data was scrambled before the search.
    background, notes : sequence of str
        Sentences that describe the background and the run.
    model : str or None
        The background model that the p-values assume, unless the background is scrambled data.
    provenance : mapping
        JSON values: "version", "settings", and "inputs" with their checksums.
    expectation : ndarray or None
        Expected background events per cell. Rows are equal steps in declination from -90, and
        columns equal steps in RA (one column if the background is uniform in RA).
    sources : sequence of SourceResult
        With ``upper_limits``, each source's fit, p-values and limit, in the catalogue's order.

    Examples
    --------
    >>> import skysift
    >>> events = skysift.simulate("km3", 300, ["point:ra=40,dec=-45,n=30"], seed=1)
    >>> result = skysift.search(events, "cone", radius=3, trials=19, seed=1, progress=False)
    >>> result.p_post, result.method("cone").p_post
    (0.05, 0.05)
    >>> result.table().colnames[:3]
    ['rank', 'group', 'method']
    >>> result.plot_sky("cone", frame="galactic").savefig("sky.png")
    >>> result.save("cone-result")
    """

    events: Events
    trials: int
    seed: int
    exceeding: int
    p_post_tail: PValueEstimate | None
    p_post_deep: PValueEstimate | None
    candidates: Sequence[Candidate]
    methods: Sequence[MethodResult]
    null: SurvivalCurve
    blind: bool
    background: Sequence[str]
    model: str | None
    notes: Sequence[str]
    provenance: Mapping[str, Any]
    expectation: Floats | None = None
    sources: Sequence[SourceResult] = ()

    @property
    def p_post(self) -> float:
        """The counted post-trial p-value, (`exceeding` + 1) / (`trials` + 1)."""
        return (self.exceeding + 1) / (self.trials + 1)

    @property
    def sigma_post(self) -> float:
        """The one-sided significance of `p_post`: a lower bound if `exceeding` is 0."""
        return convert_p_to_sigma(self.p_post)

    def method(self, name: str) -> MethodResult:
        """Select one method's part of the result.

        Parameters
        ----------
        name : str
            The method's label, such as "cone", or "cone_2" if the search had several cones.

        Returns
        -------
        MethodResult
            Its `p_post`, and its `findings`: maps, event columns and curve.
        """
        for method in self.methods:
            if method.name == name:
                return method
        names = ", ".join(method.name for method in self.methods)
        raise ConfigurationError(f"this result has no method {name!r}: it has {names}")

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write result.json, maps, tables, figures and the report. `load_result` reads them.

        Parameters
        ----------
        folder : str or path
            The output directory, which is created if necessary.
        overwrite : bool
            Whether to replace existing files. An input file is never replaced.
        """
        from skysift.output.search_files import save_result
        from skysift.plotting.search_report import write_search_report

        save_result(self, Path(folder), overwrite, write_search_report)

    def table(self) -> Table:
        """Tabulate the candidates.

        Returns
        -------
        astropy.table.Table
            One row for each candidate, as in candidates.ecsv.
        """
        from skysift.output.candidate_table import build_candidate_table

        return build_candidate_table(self)

    def source_table(self) -> Table:
        """Tabulate the sources of a search with ``upper_limits``.

        Returns
        -------
        astropy.table.Table
            One row for each source, as in sources.ecsv.
        """
        from skysift.output.source_table import build_source_table

        return build_source_table(self)

    def plot_limits(self) -> Figure:
        """Plot the sources' upper limits and sensitivities against declination.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from skysift.plotting.limit_figure import plot_limits

        return plot_limits(self)

    def plot_sky(self, view: str = "candidates", frame: str = "equatorial") -> Figure:
        """Plot the whole sky in the Hammer-Aitoff projection.

        Parameters
        ----------
        view : str
            "candidates", or the label of a method that has a map.
        frame : {"equatorial", "galactic"}
            The coordinate frame.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from skysift.plotting.sky_figure import plot_sky

        return plot_sky(self, view, frame)

    def plot_candidate(self, rank: int = 1) -> Figure:
        """Plot the events and the map around a candidate.

        Parameters
        ----------
        rank : int
            The candidate's rank, from 1, as in the tables.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from skysift.plotting.close_up import plot_candidate

        return plot_candidate(self, rank)

    def plot_timeline(self, rank: int = 1) -> Figure:
        """Plot the events of a time-dependent candidate against time, by signal weight.

        Parameters
        ----------
        rank : int
            The candidate's rank, from 1, as in the tables.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from skysift.plotting.timeline_figure import plot_timeline

        return plot_timeline(self, rank)

    def plot_null(self, method: str | None = None) -> Figure:
        """Plot a null distribution, with its tail fit and the observed value.

        Parameters
        ----------
        method : str, optional
            A method's label, for its most significant channel. By default, the whole search.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from skysift.plotting.null_figure import plot_null

        return plot_null(self, method)

    def plot_curve(self, method: str | None = None) -> Figure:
        """Plot a method's curve, such as the two-point correlation.

        Parameters
        ----------
        method : str, optional
            A method's label. By default, the first method that has a curve.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from skysift.plotting.curve_figure import plot_curve

        return plot_curve(self, method)

    def _repr_html_(self) -> str:
        from skysift.plotting.search_report import render_notebook_html

        return render_notebook_html(self)

    def __repr__(self) -> str:
        from skysift.output.terminal import format_result

        return format_result(self)
