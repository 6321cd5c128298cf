"""The text of a search result, shared by the terminal, the report, figures and file headers."""

import math
import re

from skysift.results.search import PValueEstimate, Result
from skysift.stats.sigma import convert_p_to_sigma, convert_p_to_two_sided_sigma

BLIND_CAVEAT = "BLIND: the search ran on a scrambled dataset"
MODEL_CAVEAT = "The p-value assumes this model: {}"
#: The extrapolated p is printed if fewer trials than this are as extreme as the data.
_MIN_EXCEEDING_FOR_COUNT_ONLY = 10
_FIELD_LABELS = {
    "ts": "TS",
    "bic": "BIC",
    "li_ma_sigma": "Li-Ma sigma",
    "mjd_start": "Start (MJD)",
    "mjd_stop": "Stop (MJD)",
}
_UNITS_BY_SUFFIX = {"_per_deg2": " per deg²", "_deg2": " (deg²)", "_deg": " (deg)"}


def list_caveats(result: Result) -> list[str]:
    """The statements that every output must carry."""
    caveats = [BLIND_CAVEAT] if result.blind else []
    if result.model:
        # Checksums are abbreviated here. The provenance has them in full.
        caveats.append(MODEL_CAVEAT.format(re.sub(r"(sha256 \w{8})\w{56}", r"\1", result.model)))
    return caveats


def format_answer(result: Result) -> str:
    if not result.trials:
        return "No trials have been counted, so there is no significance yet."
    p, trials = result.p_post, format_count(result.trials, "background trial")
    if result.exceeding:
        verb = "was" if result.exceeding == 1 else "were"
        comparison = f"{result.exceeding:,} of {trials} {verb} at least as extreme"
        significance = f"p = {format_p(p)}, {_format_sigmas(p)}"
    else:
        comparison = f"none of {trials} was as extreme"
        significance = f"p <= {format_p(p, True)}, at least {_format_sigmas(p, True)}"
    return f"{_format_verdict(result)}: {comparison}, so the post-trial {significance}."


def format_further_p_values(result: Result) -> list[str]:
    """Sentences that follow the answer: estimated p-values, and that of each method alone."""
    lines = []
    if result.p_post_tail and result.exceeding < _MIN_EXCEEDING_FOR_COUNT_ONLY:
        lines.append(f"Extrapolated from the trials' tail: {_format_estimate(result.p_post_tail)}.")
    if result.p_post_deep:
        lines.append(f"Estimated by deep-tail sampling: {_format_estimate(result.p_post_deep)}.")
    if not result.exceeding:
        lines.append("More trials would tighten the counted bound.")
    if len(result.methods) > 1:
        values = (f"{m.name} {format_counted_p(m.p_post, result.trials)}" for m in result.methods)
        lines.append(f"Post-trial p of each method, had it been run alone: {', '.join(values)}.")
    return lines


def list_notes(result: Result) -> list[str]:
    method_notes = (f"{m.name}: {note}" for m in result.methods for note in m.findings.notes)
    return [*result.notes, *method_notes]


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_p(p: float, is_bound: bool = False) -> str:
    """Two significant figures. An upper bound is rounded up, so that it remains valid."""
    if is_bound:
        step = 10.0 ** (math.floor(math.log10(p)) - 1)
        p = math.ceil(p / step - 1e-9) * step
    return f"{p:.2g}" if p >= 1e-4 else f"{p:.1e}"


def format_counted_p(p: float, trials: int) -> str:
    return "<=" + format_p(p, is_bound=True) if is_upper_bound(p, trials) else format_p(p)


def is_upper_bound(p: float, trials: int) -> bool:
    """Whether a counted `p` is 1 / (`trials` + 1), its minimum."""
    return p * (trials + 1) < 1.5


def format_sigma(sigma: float, is_bound: bool) -> str:
    """A lower bound is rounded down, so that it remains valid."""
    return f"{math.floor(sigma * 100) / 100 if is_bound else sigma:.2f}"


def format_field_label(name: str) -> str:
    """For example, "area_deg2" becomes "Area (deg²)"."""
    if name in _FIELD_LABELS:
        return _FIELD_LABELS[name]
    suffix = next(filter(name.endswith, _UNITS_BY_SUFFIX), "")
    text = name.removesuffix(suffix).replace("_", " ") + _UNITS_BY_SUFFIX.get(suffix, "")
    return text[:1].upper() + text[1:]


def replace_control_characters(text: str) -> str:
    """Names from users' files may hold control characters, which a terminal would interpret."""
    return "".join(character if character.isprintable() else " " for character in text)


def _format_verdict(result: Result) -> str:
    if result.sigma_post < 2:
        return "No significant excess" if result.exceeding else "Too few trials to tell"
    verdict = "Evidence of an excess"
    if result.sigma_post < 3:
        verdict = "A hint of an excess" if result.exceeding else "An excess"
    if not result.candidates:
        return verdict
    best = result.candidates[0]
    if best.ra_deg is not None and best.dec_deg is not None:
        verdict += f" at RA {best.ra_deg:.2f}, Dec {best.dec_deg:+.2f} deg"
    return f"{verdict} ({best.method}, {best.channel})"


def _format_sigmas(p: float, is_bound: bool = False) -> str:
    one_sided = format_sigma(convert_p_to_sigma(p), is_bound)
    two_sided = format_sigma(convert_p_to_two_sided_sigma(p), is_bound)
    return f"{one_sided} sigma one-sided ({two_sided} two-sided)"


def _format_estimate(estimate: PValueEstimate) -> str:
    interval = f"68% interval {format_p(estimate.low)} to {format_p(estimate.high)}"
    return f"p = {format_p(estimate.p)} ({interval}), {_format_sigmas(estimate.p)}"
