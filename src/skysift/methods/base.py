"""The interface of a method: its settings, bound to a background and applied to event batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from skysift.option_names import format_option
from skysift.paths import replace_with_checksums, resolve_paths
from skysift.specs import convert_energies, to_value

if TYPE_CHECKING:
    from skysift.arrays import Floats, Ints
    from skysift.background.background import Background
    from skysift.background.batch import EventBatch
    from skysift.background.streams import Stream
    from skysift.events.table import Events

_UNITS_BY_METAVAR = {"DEG": "deg", "RA,DEC": "deg", "DAYS": "day", "GEV": "GeV"}


@dataclass(frozen=True)
class Option:
    """How a setting is documented and parsed. Methods that share a name share its meaning."""

    help: str
    #: From the user's value (text or a Python object) and the option's name in error messages, to
    #: numbers, strings or tuples of them. It must be idempotent.
    parse: Callable[[Any, str], Any]
    #: None for a boolean switch. With DEG, DAYS or GEV, an Astropy quantity is converted to that
    #: unit before `parse`. With ENERGY, it is converted to the events' unit by `Method.resolve`.
    metavar: str | None = "VALUE"
    #: Whether the option may be given several times; `parse` then gets the list.
    repeats: bool = False
    #: Whether the value may be a path. The file's checksum is then part of the run identity.
    names_file: bool = False
    #: Whether the value restricts the search to part of the sky.
    restricts_sky: bool = False

    def convert(self, value: Any, keyword: str) -> Any:
        if unit := _UNITS_BY_METAVAR.get(self.metavar or ""):
            value = to_value(value, unit, keyword)
        return self.parse(value, format_option(keyword))


def setting(default: Any, option: Option) -> Any:
    """A field of a method, which becomes a keyword of `skysift.search` and a command option."""
    return field(default=default, metadata={"option": option})


@dataclass(frozen=True)
class Method(ABC):
    """A method's settings. Its module has no slow import: `bind` imports the kernels.

    Expensive tables that do not depend on the data are cached by the settings that they use.
    """

    name: ClassVar[str]
    #: Incremented when the test statistics change, so that older stored trials are not reused.
    version: ClassVar[int] = 1
    #: The coordinates that trials must randomise. With "time", batches have `mjd`.
    requires: ClassVar[frozenset[str]] = frozenset({"ra"})
    #: Whether the dataset's instrument response affects the result.
    uses_response: ClassVar[bool] = False

    def __post_init__(self) -> None:
        options = self.get_options()
        for name, value in self.get_settings().items():
            object.__setattr__(self, name, options[name].convert(value, name))

    @classmethod
    def get_options(cls) -> dict[str, Option]:
        return {member.name: member.metadata["option"] for member in fields(cls)}

    def get_settings(self) -> dict[str, Any]:
        """The settings that are not None, by name."""
        values = {name: getattr(self, name) for name in self.get_options()}
        return {name: value for name, value in values.items() if value is not None}

    def get_changed_settings(self) -> dict[str, Any]:
        """The settings that differ from their defaults, by name."""
        defaults = type(self)().get_settings()
        return {n: value for n, value in self.get_settings().items() if value != defaults.get(n)}

    def resolve(self, events: Events) -> Self:
        """A copy with absolute paths, and with energies in the unit of `events`."""
        options, changes = self.get_options(), {}
        for name, value in self.get_settings().items():
            if options[name].names_file:
                changes[name] = resolve_paths(value)
            elif options[name].metavar == "ENERGY":
                units = {sample.energy_unit for sample in events.samples}
                changes[name] = convert_energies(value, units, name)
        return replace(self, **changes)

    def to_dict(self) -> dict[str, Any]:
        """The method's part of the run identity, with checksums in place of paths."""
        options = self.get_options()
        settings = {
            name: replace_with_checksums(value) if options[name].names_file else value
            for name, value in self.get_settings().items()
        }
        return {"name": self.name, "version": self.version, "settings": settings}

    def list_input_notes(self) -> Sequence[str]:
        """Notes on the method's own input files, such as rows that were skipped."""
        return ()

    @abstractmethod
    def bind(self, background: Background) -> BoundMethod:
        """Prepare for a background, using only what is invariant under its scrambling.

        That excludes ``background.events.ra_deg``, and ``dec_deg`` too unless
        ``background.keeps_declination``. It is called for each injected dataset: keep it cheap.
        """


class BoundMethod(ABC):
    """A method that is ready to compute test statistics. Several threads call it at once."""

    #: The names of the hypotheses tested: thresholds, widths or catalogue entries.
    channels: Sequence[str]
    #: Indices of the events that the method uses, in the order that it expects; None for all.
    needs: Ints | None = None

    @abstractmethod
    def score(self, batch: EventBatch, /) -> Floats:
        """The maximum test statistic of each channel, as (datasets, channels). It must be finite.

        Larger is more signal-like. A row must not depend, in any bit, on the other datasets.
        """

    def score_trials(self, seed: int, numbers: Ints, stream: Stream) -> Floats | None:
        """The scores of the numbered trials, from a method that can draw them more cheaply itself.

        They must be distributed as `score` of the background's. A joint run does not use them.
        """
        return None

    @abstractmethod
    def examine(self, batch: EventBatch, /) -> Findings:
        """The findings in a batch of one dataset. Each channel's best candidate has its `score`."""


@dataclass(frozen=True)
class Candidate:
    """One excess. A field is None where it does not apply to the method."""

    method: str
    channel: str
    score: float
    ra_deg: float | None = None
    dec_deg: float | None = None
    n_observed: float | None = None
    n_expected: float | None = None
    #: The radius of the area that the excess covers, and in which events were counted.
    radius_deg: float | None = None
    #: Method-specific quantities, as JSON values, with units in their names.
    details: Mapping[str, Any] = field(default_factory=dict)
    #: For an excess of any shape: the map that outlines it, and its value there.
    outline: tuple[str, int] | None = None
    #: The rest is computed from the trials. `p_post` is corrected for every method of the run.
    p_pre: float | None = None
    p_post: float | None = None
    #: Candidates that are the same object on the sky share this number, counted from 1.
    group: int | None = None


@dataclass(frozen=True)
class Findings:
    """A method's output for one dataset."""

    candidates: Sequence[Candidate]
    #: HEALPix maps (RING, equatorial, one nside) by name, the method's main map first.
    maps: Mapping[str, Floats] = field(default_factory=dict)
    #: Values for each of the background's events, such as membership probabilities.
    event_columns: Mapping[str, Floats] = field(default_factory=dict)
    #: Columns of one length, for a result that is a curve: the abscissa first.
    curve: Mapping[str, Floats] = field(default_factory=dict)
    #: Notes for the user, such as how many angular errors were raised to the floor.
    notes: Sequence[str] = ()
