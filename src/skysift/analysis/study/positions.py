"""The positions at which a study injects its source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skysift.dataset import Dataset
from skysift.errors import ConfigurationError
from skysift.events.table import Events
from skysift.limits import check_limit
from skysift.methods.base import Method
from skysift.methods.catalog_settings import CATALOG_SETTINGS, CatalogMethod
from skysift.methods.targets import read_targets
from skysift.models import BoxFlare, CentredModel, FlareModel, SourceModel, Steady
from skysift.models.registry import parse_source
from skysift.models.spectral import EnergyBin
from skysift.option_names import format_option

MAX_POSITIONS = 2000
_DEFAULT_RA_DEG = 180.0
_DEFAULT_DEC_QUANTILES = 0.1, 0.3, 0.5, 0.7, 0.9


@dataclass(frozen=True)
class SourcePosition:
    source: SourceModel
    #: The name of the catalogue entry or fixed point, if the source is at one.
    target_name: str | None = None

    @property
    def name(self) -> str:
        if isinstance(flare := self.source.temporal, FlareModel):
            return f"{self.location_name}, {flare.duration:g} d"
        if not isinstance(spectrum := self.source.spectral, EnergyBin):
            return self.location_name
        return "{}, 1e{:g} to 1e{:g} GeV".format(self.location_name, *spectrum.log10_bounds)

    @property
    def location_name(self) -> str:
        spatial = self.source.spatial
        if isinstance(spatial, CentredModel):
            return self.target_name or f"{spatial.ra:g},{spatial.dec:g}"
        return spatial.name

    @property
    def centre_deg(self) -> tuple[float, float] | None:
        spatial = self.source.spatial
        return (spatial.ra % 360, spatial.dec) if isinstance(spatial, CentredModel) else None


def choose_positions(
    events: Events,
    methods: Sequence[Method],
    inject: str | SourceModel | None,
    dec: Sequence[float] | None,
    fixed: bool,
    spectral_index: float | None,
    duration: float | None = None,
) -> tuple[list[SourcePosition], bool]:
    """The positions, and whether the search at each is restricted to the source's centre."""
    fixed_option = format_option("fixed", True)
    target_options = f"{format_option('at')} and {format_option('catalog')}"

    def build_source(**defaults: float) -> SourceModel:
        if isinstance(inject, SourceModel):
            return inject
        defaults |= {"index": spectral_index} if spectral_index else {}
        defaults |= {"duration": duration} if duration else {}
        return parse_source(inject or "point", **defaults)[0]

    at, catalog, *_ = (
        _get_common_setting(methods, n) for n in ("at", "catalog", *CATALOG_SETTINGS)
    )
    options = (m.get_catalog_options() for m in methods if isinstance(m, CatalogMethod))
    targets = read_targets(at, catalog, **next(options, {}))
    if targets is None:
        if dec is None and inject is None:
            dec = sorted({*np.quantile(events.dec_deg, _DEFAULT_DEC_QUANTILES).round()})
        source = build_source(ra=_DEFAULT_RA_DEG, **{} if dec is None else {"dec": 0})
        sources = [source] if dec is None else [_move_source(source, value) for value in dec]
        positions = [SourcePosition(source) for source in sources]
    elif dec is not None:
        raise ConfigurationError(
            f"{format_option('dec')} moves the source away from {target_options}: "
            f"use {fixed_option} instead"
        )
    elif any(method.get_settings().get("stack") for method in methods):
        if inject is None or fixed:
            raise ConfigurationError(
                f"a study of {format_option('stack', True)} needs "
                f"{format_option('inject', 'catalog:file=FILE')}, without {fixed_option}"
            )
        return [SourcePosition(build_source())], False
    else:
        centres = np.degrees([targets.ra_rad, targets.dec_rad]).round(9).T.tolist()
        positions = [
            SourcePosition(build_source(ra=ra, dec=dec), name)
            for name, (ra, dec) in zip(targets.names, centres, strict=True)
        ]
        # A source that states another position stays there, and the search covers all targets.
        if [p.centre_deg for p in positions] != [(ra % 360, dec) for ra, dec in centres]:
            if fixed:
                raise ConfigurationError(
                    f"{fixed_option} searches at the source: omit {target_options}"
                )
            return [SourcePosition(positions[0].source)], False
        fixed = True
    check_limit("source positions", len(positions), MAX_POSITIONS)
    if fixed and positions[0].centre_deg is None:
        raise ConfigurationError(f"{fixed_option} needs a source with ra= and dec=")
    return positions, fixed


def split_into_decades(
    positions: Sequence[SourcePosition], dataset: Dataset
) -> list[SourcePosition]:
    """Each position once for each decade of true energy, with only that part of its spectrum."""
    if not (dataset.has_smearing and dataset.livetimes_s):
        raise ConfigurationError(
            f"{format_option('differential', True)} needs the reconstruction of each true energy: "
            f"give {format_option('response')} and {format_option('livetime')}"
        )
    edges = np.concatenate([r.area.log10_energy_edges for r in dataset.responses]).round(6)
    starts = np.arange(np.floor(edges.min()), np.ceil(edges.max())).tolist()
    check_limit("source positions times decades", len(positions) * len(starts), MAX_POSITIONS)
    return [
        replace(p, source=replace(p.source, spectral=EnergyBin(p.source.spectral, (x, x + 1))))
        for p in positions
        for x in starts
    ]


def split_into_durations(
    positions: Sequence[SourcePosition], durations: Sequence[float]
) -> list[SourcePosition]:
    """Each position once for each duration of its flare. A steady source becomes a box."""
    check_limit("source positions times durations", len(positions) * len(durations), MAX_POSITIONS)
    profile = positions[0].source.temporal
    if not isinstance(flare := BoxFlare(1) if profile == Steady() else profile, FlareModel):
        raise ConfigurationError(f"{format_option('duration')} cannot change a light curve")
    return [
        replace(p, source=replace(p.source, temporal=replace(flare, duration=duration)))
        for p in positions
        for duration in sorted(set(durations))
    ]


def _get_common_setting(methods: Sequence[Method], name: str) -> Any:
    values = {getattr(method, name) for method in methods if name in method.get_options()}
    if len(values) > 1:
        raise ConfigurationError(
            f"the methods differ in {format_option(name)}: give all the same, or study each alone"
        )
    return next(iter(values), None)


def _move_source(source: SourceModel, dec_deg: float) -> SourceModel:
    if not isinstance(source.spatial, CentredModel):
        raise ConfigurationError(
            f"{format_option('dec')} cannot move a {source.spatial.name} source: omit it"
        )
    return replace(source, spatial=replace(source.spatial, dec=dec_deg))
