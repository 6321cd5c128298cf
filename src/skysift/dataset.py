"""Events together with their instrument response, live time and background specification."""

import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, Self

import numpy as np

from skysift.arrays import Floats
from skysift.errors import ConfigurationError, DataError
from skysift.events.maps.read import read_map
from skysift.events.read import read_events
from skysift.events.table import Events
from skysift.option_names import format_option
from skysift.response.columns import FilePath, append_option
from skysift.response.effective_area import BAND_HALF_WIDTH_DEG, Spectrum
from skysift.response.exposure import GroundExposure, MapModel, Model
from skysift.response.livetime import (
    GoodTimeIntervals,
    find_time_step,
    read_good_time_intervals,
    read_gti_extension,
)
from skysift.response.psf import PSF, GaussianPSF, ResponsePSF, parse_psf
from skysift.response.read import read_response
from skysift.response.smearing import Response
from skysift.specs import to_value

# Intervals that several samples share must lie, to this fraction, within each sample's dates.
_MIN_SHARED_LIVETIME_FRACTION = 0.9


@dataclass(frozen=True, eq=False, init=False)
class Dataset:
    """Events with their instrument response, live time and background specification. Immutable.

    Files are read, and the arguments are checked against each other, once: here. `response`,
    `effective_area`, `psf`, `good_time_intervals` and `scramble` are given once for all samples,
    or as a list with one entry for each sample.

    Parameters
    ----------
    events : Events, or anything that `read_events` takes
        The samples, and the region that cuts and masks allow.
    response : path, optional
        A smearing table or a migration matrix, which need `effective_area`, or simulated events.
    effective_area : path, optional
        A table of effective area by true energy and declination.
    psf : str, optional
        The point spread: ``"gaussian"``, ``"king"``, ``"king:gamma=2,scale=1"`` or ``"response"``.
        By default the response's if it tabulates one, and otherwise a Gaussian.
    good_time_intervals : path, array of shape (n, 2), float or Quantity, optional
        A table of good runs, rows of (start, stop) in MJD, or only the live time, in days.
        Several samples can share intervals that the dates of each span, but not a live time.
    scramble : {"time", "ra"}, optional
        What trials randomise. By default times are shuffled in each sample that has them.
    exposure : str, optional
        Draw trials from a ground array's exposure, such as ``"latitude=-35.2,max_zenith=60"``.
    background_map : path, optional
        Draw trials from a sky map of the exposure or of the expected counts.
    map_frame : {"equatorial", "galactic"}, optional
        The frame of a `background_map`, or of a method's map, that names none.

    Examples
    --------
    >>> events = {"ra_deg": [83.6, 166.1], "dec_deg": [22.0, 38.2]}
    >>> dataset = Dataset(events, good_time_intervals=[(55000, 55001), (55003, 55004)])
    >>> len(dataset.events), dataset.livetimes_s
    (2, (172800.0,))
    """

    events: Events
    #: One for each sample, or empty. Either all have a smearing, or none.
    responses: tuple[Response, ...]
    #: One for each sample.
    psfs: tuple[PSF, ...]
    #: One for each sample, or empty.
    good_time_intervals: tuple[GoodTimeIntervals, ...]
    #: One for each sample: "time", "ra", or None to choose from the data.
    scrambles: tuple[str | None, ...]
    #: The exposure or map that trials are drawn from, or None to scramble.
    background_model: Model | None
    map_frame: str | None
    #: How many events `select_live_events` has removed.
    excluded_count: int = 0

    def __init__(
        self,
        events: Any,
        *,
        response: FilePath | Response | Sequence[FilePath | Response] | None = None,
        effective_area: FilePath | Sequence[FilePath] | None = None,
        psf: str | PSF | Sequence[str | PSF | None] | None = None,
        good_time_intervals: Any = None,
        scramble: str | Sequence[str | None] | None = None,
        exposure: str | Model | None = None,
        background_map: FilePath | None = None,
        map_frame: str | None = None,
    ) -> None:
        events = events if isinstance(events, Events) else read_events(events)
        scrambles = _broadcast_to_samples(scramble, "scramble", events)
        responses = _read_responses(response, effective_area, events)
        psfs = zip_longest(_broadcast_to_samples(psf, "psf", events), responses)
        vars(self).update(
            events=events,
            responses=responses,
            psfs=tuple(parse_psf(*pair) for pair in psfs),
            good_time_intervals=_read_intervals(
                good_time_intervals, "good_time_intervals", events, bool(responses)
            ),
            scrambles=scrambles,
            map_frame=map_frame,
            background_model=_read_background_model(scrambles, exposure, background_map, map_frame),
        )

    def __repr__(self) -> str:
        names = ", ".join(sample.name for sample in self.events.samples)
        return f"<Dataset: {len(self.events):,} events from {names}>"

    @property
    def livetimes_s(self) -> tuple[float, ...]:
        """Each sample's live time in seconds, or an empty tuple."""
        return tuple(intervals.livetime_s for intervals in self.good_time_intervals)

    @property
    def has_smearing(self) -> bool:
        """Whether the responses describe reconstruction, and not only the effective area."""
        return any(response.smearing is not None for response in self.responses)

    def compute_events_per_flux(self, dec_rad: Floats | float, spectrum: Spectrum) -> Floats:
        """Events from a point source of unit flux, as (samples, declinations).

        With no live time, which only a single sample may lack, they are per second.
        """
        pairs = zip(self.responses, self.livetimes_s or [1.0], strict=False)
        return np.array(
            [response.area.compute_events_per_flux(dec_rad, spectrum, s) for response, s in pairs]
        )

    def with_events(self, events: Events) -> Self:
        """The dataset with other events of the same samples, such as scrambled ones."""
        return self._replace_fields(events=events)

    def with_gti_extensions(self) -> Self:
        """The dataset with the good time intervals of its FITS files, if each has them."""
        samples = self.events.samples
        intervals = tuple(sample.sha256 and read_gti_extension(sample.name) for sample in samples)
        return self._replace_fields(good_time_intervals=intervals) if all(intervals) else self

    def select_live_events(self) -> Self:
        """The dataset without the events that lie outside their sample's good time intervals."""
        events, is_live = self.events, np.ones(len(self.events), bool)
        for index, gti in enumerate(self.good_time_intervals):
            members = np.flatnonzero(events.sample == index)
            if events.mjd is None or gti.intervals_mjd is None or not len(members):
                continue
            mjd = events.mjd[members]
            is_live[members] = gti.contains(mjd, find_time_step(mjd)) | np.isnan(mjd)
            if not is_live[members].any():
                raise DataError(
                    f"no event of {events.samples[index].name} (MJD {mjd.min():.2f} to "
                    f"{mjd.max():.2f}) lies in its good time intervals ({gti.edges_mjd[0]:.2f} to "
                    f"{gti.edges_mjd[-1]:.2f}): give each file its own {format_option('livetime')}"
                )
        if is_live.all():
            return self
        return self._replace_fields(events=events.take(is_live), excluded_count=int(sum(~is_live)))

    def with_good_time_intervals(self, intervals: tuple[GoodTimeIntervals, ...]) -> Self:
        """The dataset with other intervals, one for each sample."""
        return self._replace_fields(good_time_intervals=intervals)

    def without_responses(self) -> Self:
        """The dataset as methods see it when no response is given."""
        psfs = tuple(GaussianPSF() if psf == ResponsePSF() else psf for psf in self.psfs)
        return self._replace_fields(responses=(), psfs=psfs)

    def to_dict(self) -> dict[str, Any]:
        """The responses, point spreads and live times, as JSON values for a run's identity."""
        identity: dict[str, Any] = {
            "responses": [dict(response.checksums) for response in self.responses],
            "good_time_intervals": [intervals.to_dict() for intervals in self.good_time_intervals],
            "map_frame": self.map_frame,
        }
        if set(self.psfs) != {GaussianPSF()}:
            identity["psf"] = [str(psf) for psf in self.psfs]
        return {name: values for name, values in identity.items() if values}

    def _replace_fields(self, **fields: Any) -> Self:
        dataset = copy.copy(self)
        vars(dataset).update(fields)
        return dataset


def combine_datasets(datasets: Sequence[Dataset]) -> Dataset:
    """Join datasets into one, whose samples keep their responses, live times and scrambles.

    Parameters
    ----------
    datasets : sequence of Dataset
        They must have the same allowed region and background model. Either all or none have a
        response, and likewise a live time.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> first = Dataset({"ra_deg": [83.6], "dec_deg": [22.0]}, scramble="ra")
    >>> second = Dataset({"ra_deg": [166.1], "dec_deg": [38.2]})
    >>> combine_datasets([first, second]).scrambles
    ('ra', None)
    """
    if not datasets or not all(isinstance(dataset, Dataset) for dataset in datasets):
        raise ConfigurationError("expected a list of only Dataset objects: wrap events in Dataset")
    if len(datasets) == 1:
        return datasets[0]
    models = [dataset.background_model for dataset in datasets]
    if len({model and model.describe() for model in models}) > 1:
        raise DataError(
            "the datasets have different background models: give all the same "
            f"{format_option('exposure')} or {format_option('background_map')}, or neither"
        )
    for field, noun in ("responses", "response"), ("good_time_intervals", "live time"):
        if len({bool(getattr(dataset, field)) for dataset in datasets}) > 1:
            raise DataError(f"only some of the datasets have a {noun}: give one for all or none")
    frames = {dataset.map_frame for dataset in datasets if dataset.map_frame}
    return Dataset(
        read_events(*(dataset.events for dataset in datasets)),
        response=[response for dataset in datasets for response in dataset.responses],
        good_time_intervals=[gti for dataset in datasets for gti in dataset.good_time_intervals],
        psf=[psf for dataset in datasets for psf in dataset.psfs],
        scramble=[scramble for dataset in datasets for scramble in dataset.scrambles],
        exposure=models[0],
        map_frame=frames.pop() if len(frames) == 1 else None,
    )


def make_dataset(data: Any, **options: Any) -> Dataset:
    """The dataset of an analysis: from events and its keywords, or from one or more datasets.

    ``options`` are those of `Dataset`, with ``livetime`` for ``good_time_intervals``.
    """
    options = {keyword: value for keyword, value in options.items() if value is not None}
    items = data if isinstance(data, list | tuple) else [data]
    if any(isinstance(item, Dataset) for item in items):
        if options:
            raise ConfigurationError(
                f"{format_option(next(iter(options)))} cannot change a Dataset: "
                "set it when constructing the Dataset"
            )
        return combine_datasets(items)
    events = data if isinstance(data, Events) else read_events(data)
    has_response = bool(options.keys() & {"response", "effective_area"})
    intervals = _read_intervals(options.pop("livetime", None), "livetime", events, has_response)
    if not has_response and any(gti.intervals_mjd is None for gti in intervals):
        raise ConfigurationError(
            f"{format_option('livetime')} needs {format_option('response')} or "
            f"{format_option('effective_area')}, unless it is a table of good time intervals"
        )
    return Dataset(events, good_time_intervals=intervals, **options)


def _broadcast_to_samples(value: Any, keyword: str, events: Events) -> tuple[Any, ...]:
    values = tuple(value or [None]) if isinstance(value, list | tuple) else (value,)
    if len(values) not in (1, sample_count := len(events.samples)):
        raise ConfigurationError(
            f"{format_option(keyword)} is given {len(values)} times for {sample_count} events "
            f"file{'s' * (sample_count > 1)}: give it once, or once for each"
        )
    return values * (sample_count // len(values))


def _read_responses(response: Any, effective_area: Any, events: Events) -> tuple[Response, ...]:
    sources = list(
        zip(
            _broadcast_to_samples(response, "response", events),
            _broadcast_to_samples(effective_area, "effective_area", events),
            strict=True,
        )
    )
    if all(pair == (None, None) for pair in sources):
        return ()
    responses = {
        pair: pair[0] if isinstance(pair[0], Response) else _read_response(*pair, events)
        for pair in dict.fromkeys(sources)
    }
    if len({response.smearing is None for response in responses.values()}) > 1:
        raise DataError(
            f"only some samples have a {format_option('response')}: give one for all or none"
        )
    return tuple(responses[pair] for pair in sources)


def _read_response(
    source: FilePath | None, area_source: FilePath | None, events: Events
) -> Response:
    """Read a response. A cut-out gives the declination of an effective area that states none."""
    response = read_response(source, area_source)
    if response.area.has_declination:
        return response
    low, high = events.dec_deg.min(), events.dec_deg.max()
    if high - low > 2 * BAND_HALF_WIDTH_DEG:
        raise DataError(
            f"{area_source} has no declination bins, but the events span {low:.1f} to {high:.1f} "
            f"deg: give the declination that it describes, as in "
            + append_option(str(area_source), "dec=DEG")
        )
    return replace(response, area=response.area.restrict_to_band((low + high) / 2))


def _read_intervals(
    value: Any, keyword: str, events: Events, has_response: bool
) -> tuple[GoodTimeIntervals, ...]:
    sources = _split_by_sample(to_value(value, "day", keyword))
    intervals = tuple(read_good_time_intervals(source, keyword) for source in sources)
    sample_count = len(events.samples)
    if len(intervals) == 1 < sample_count and _is_spanned_by_all_samples(events, intervals[0]):
        return intervals * sample_count
    # Live times set the samples' relative rates, so with a response only one sample can do without.
    is_required = has_response and sample_count > 1
    if len(intervals) != sample_count and (intervals or is_required):
        raise ConfigurationError(
            f"give {format_option(keyword)} once for each events file: "
            f"expected {sample_count}, found {len(intervals)}"
        )
    return intervals


def _split_by_sample(value: Any) -> list[Any]:
    """One entry for each sample. A sequence of (start, stop) pairs is a single entry."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple):
        return [] if value is None else [value]
    is_interval_table = bool(value) and all(np.ndim(row) == 1 for row in value)
    return [value] if is_interval_table else list(value)


def _is_spanned_by_all_samples(events: Events, intervals: GoodTimeIntervals) -> bool:
    if events.mjd is None:
        return False
    times = (events.mjd[events.sample == index] for index in range(len(events.samples)))
    return all(
        len(mjd)
        and intervals.compute_fraction_between(mjd.min(), mjd.max())
        >= _MIN_SHARED_LIVETIME_FRACTION
        for mjd in times
    )


def _read_background_model(
    scrambles: Sequence[str | None],
    exposure: str | Model | None,
    background_map: FilePath | None,
    map_frame: str | None,
) -> Model | None:
    for scramble in scrambles:
        if scramble not in (None, "time", "ra"):
            raise ConfigurationError(f"{format_option('scramble')} is time or ra, not {scramble!r}")
    if any(scrambles) + (exposure is not None) + (background_map is not None) > 1:
        raise ConfigurationError(
            f"give only one of {format_option('scramble')}, {format_option('exposure')} and "
            f"{format_option('background_map')}"
        )
    if background_map is not None:
        return MapModel(read_map(os.fspath(background_map), map_frame))
    return GroundExposure.parse(exposure) if isinstance(exposure, str) else exposure
