"""The result of a sensitivity study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skysift.errors import ConfigurationError

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.figure import Figure

#: Values of `Crossing.goal` and of `Crossing.method`.
SENSITIVITY, UPPER_LIMIT = "sensitivity", "upper limit"
JOINT = "joint"


@dataclass(frozen=True)
class Crossing:
    """The mean number of detected signal events at which one method reaches one goal."""

    #: A catalogue name, or the source's position as text. A map has no RA or declination.
    place: str
    ra_deg: float | None
    dec_deg: float | None
    #: A method's label, or "joint" for all of them together.
    method: str
    #: "sensitivity", "upper limit", or a discovery potential such as "3 sigma".
    goal: str
    #: None if the goal was not reached. The error is Monte Carlo, from injections and trials.
    events: float | None
    error: float | None
    #: The same from fresh trials, made with the source in the sample, where that was checked.
    fresh_events: float | None
    fresh_error: float | None
    #: Whether the fresh trials disagreed with the reused ones, and so give `events` too.
    uses_fresh: bool
    #: Whether the threshold lies beyond the trials, on their fitted tail.
    extrapolated: bool
    #: For an upper limit, the data's p-value at this position alone.
    p_observed: float | None
    events_per_flux: float | None
    #: The number of pseudo-experiments with this source injected.
    skies: int
    #: The power against the mean number of signal events: "events", "power", "error".
    curve: Mapping[str, Sequence[float]]
    #: In a differential study: the bin of true energy, and E^2 dN/dE at its geometric centre, in
    #: GeV / (cm2 s).
    min_gev: float | None = None
    max_gev: float | None = None
    energy_flux: float | None = None
    #: That of the injected flare.
    duration_days: float | None = None

    @property
    def flux(self) -> float | None:
        """dN/dE at 1 TeV, in 1 / (GeV cm2 s)."""
        return self._convert_to_flux(self.events)

    @property
    def flux_error(self) -> float | None:
        return self._convert_to_flux(self.error)

    def _convert_to_flux(self, events: float | None) -> float | None:
        return events / self.events_per_flux if events and self.events_per_flux else None


@dataclass(frozen=True)
class Study:
    """The sensitivity and discovery potential of each method. Print it for a table.

    Attributes
    ----------
    crossings : sequence of Crossing
        The signal strength required, for each position, method and goal.
    source : str
        The injected source, at the first position.
    fixed : bool
        Whether each search tested the source's position only.
    events, trials, seed : int
        The size of the sample, the number of background trials, and their seed.
    description, notes : sequence of str
        Sentences that describe the background, the injection and the run.
    model : str or None
        The background model that the values assume, unless the background is scrambled data.
    provenance : mapping
        JSON values: "version", "settings", and "inputs" with their checksums.

    Examples
    --------
    >>> import skysift
    >>> study = skysift.sensitivity(
    ...     300, "cone", detector="km3", radius=3, at=(40, -45), sigma=2, trials=200,
    ...     check_trials=0, precision=0.3, seed=1, progress=False,
    ... )
    >>> study.list_values("goal")
    ['sensitivity', '2 sigma']
    >>> 1 < study.find(goal="sensitivity").events < 10
    True
    >>> study.save("cone-study")
    >>> skysift.Study.load("cone-study") == study
    True
    """

    crossings: Sequence[Crossing]
    source: str
    fixed: bool
    events: int
    trials: int
    seed: int
    description: Sequence[str]
    model: str | None
    notes: Sequence[str]
    provenance: Mapping[str, Any]

    def __str__(self) -> str:
        from skysift.output.study_text import format_study

        return format_study(self)

    __repr__ = __str__

    @property
    def is_differential(self) -> bool:
        """Whether each decade of true energy was injected separately."""
        return self.crossings[0].min_gev is not None

    def list_values(self, field: str) -> list[Any]:
        """List the distinct values of one field of the crossings.

        Parameters
        ----------
        field : str
            A field of `Crossing`, such as "place", "method" or "goal".

        Returns
        -------
        list
            The values, in order of first appearance.
        """
        return list(dict.fromkeys(getattr(crossing, field) for crossing in self.crossings))

    def select(self, **values: Any) -> list[Crossing]:
        """Select crossings by the values of their fields.

        Parameters
        ----------
        **values
            Fields of `Crossing`, as in ``select(method="em", goal="3 sigma")``.

        Returns
        -------
        list of Crossing
        """
        return [c for c in self.crossings if all(getattr(c, k) == v for k, v in values.items())]

    def find(self, **values: Any) -> Crossing:
        """Find the one crossing that matches, or raise `UserError`.

        Parameters
        ----------
        **values
            Fields of `Crossing`, as for `select`.

        Returns
        -------
        Crossing
        """
        if len(matches := self.select(**values)) != 1:
            raise ConfigurationError(
                f"{len(matches)} crossings have {values}: give method, goal and place"
            )
        return matches[0]

    def table(self) -> Table:
        """Tabulate the crossings.

        Returns
        -------
        astropy.table.Table
            One row for each position, method and goal, as in sensitivity.ecsv.
        """
        from skysift.output.study_files import build_study_table

        return build_study_table(self)

    def figures(self) -> dict[str, Figure]:
        """Plot the study.

        Returns
        -------
        dict of str to matplotlib.figure.Figure
            "events_needed", "power" and, with an effective area, "flux_needed". A differential
            study has "differential" and "power".
        """
        from skysift.plotting.study_figures import plot_study

        return plot_study(self)

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write sensitivity.json, sensitivity.ecsv, figures and report.html.

        Parameters
        ----------
        folder : str or path
            The output directory, which is created if necessary.
        overwrite : bool
            Whether to replace existing files. An input file is never replaced.
        """
        from skysift.output.study_files import save_study
        from skysift.plotting.study_report import write_study_report

        save_study(self, Path(folder), overwrite, write_study_report)

    @staticmethod
    def load(folder: str | PathLike[str]) -> Study:
        """Load a saved study.

        Parameters
        ----------
        folder : str or path
            The output directory of the study, or its sensitivity.json.

        Returns
        -------
        Study
        """
        from skysift.output.study_files import load_study

        return load_study(Path(folder))
