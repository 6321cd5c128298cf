"""The ANTARES multiscale search: clusters of any size and shape."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from skysift.errors import ConfigurationError
from skysift.methods.base import BoundMethod, Method, Option, setting
from skysift.methods.options import make_choice_parser, make_numbers_parser, number_in, parse_text

if TYPE_CHECKING:
    from skysift.background.background import Background

METRICS = ("size", "top", "sum", "peak")


def _parse_metrics(value: Any, label: str) -> tuple[str, ...]:
    names = ",".join([value] if isinstance(value, str) else map(str, value)).split(",")
    return tuple(dict.fromkeys(make_choice_parser(*METRICS)(name.strip(), label) for name in names))


def _parse_spacing(value: Any, label: str) -> float:
    spacing = number_in(0.25, 15)(value, label)
    if abs(90 / spacing - round(90 / spacing)) > 1e-6:
        raise ConfigurationError(f"{label} must divide 90 degrees, as 0.5, 1, 1.5, 2 and 3 do")
    return spacing


@dataclass(frozen=True)
class Multiscale(Method):
    """Find clusters of any size and shape, from event counts in rings of every radius.

    Parameters
    ----------
    spacing : float or Quantity
        The grid spacing and ring width in degrees, from 0.25 to 15. It must divide 90.
    beta : float or list
        Factors of the second threshold. A lower one gives larger clusters.
    metric : {"size", "top", "sum", "peak"} or a list of them, optional
        The test statistic of a cluster. The default is "size", or "top" with `region`.
    region : path or str, optional
        A saved cluster or a mask to follow up: only clusters at least 51% inside it are kept.

    Examples
    --------
    >>> import skysift
    >>> source = "box:ra=40,dec=-45,width=20,height=20,n=150"
    >>> events = skysift.simulate("antares", 2000, source, seed=1)
    >>> method = Multiscale(spacing=5, metric="sum")
    >>> skysift.search(events, [method], trials=19, seed=1, progress=False).p_post
    0.05
    """

    name = "multiscale"

    spacing: float = setting(
        0.5, Option("grid spacing and ring width in degrees (default 0.5)", _parse_spacing, "DEG")
    )
    beta: tuple[float, ...] = setting(
        (0.75, 1.11),
        Option(
            "factors of the second threshold (default 0.75,1.11)",
            make_numbers_parser(0.01, 10),
            "BETA",
            repeats=True,
        ),
    )
    metric: tuple[str, ...] | None = setting(
        None,
        Option(
            "cluster scores: size, top, sum or peak (default: size; in the default search also "
            "peak; with a region, top)",
            _parse_metrics,
            "NAME",
            repeats=True,
        ),
    )
    region: str | None = setting(
        None,
        Option(
            "follow up a saved cluster or a HEALPix mask: keep clusters at least 51% inside it",
            parse_text,
            "FILE",
            names_file=True,
            restricts_sky=True,
        ),
    )

    def bind(self, background: Background) -> BoundMethod:
        from skysift.methods.multiscale.bound import BoundMultiscale

        return BoundMultiscale(self, background)
