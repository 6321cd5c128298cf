from dataclasses import replace

import pytest

from skysift.output import formatting
from skysift.output.terminal import print_result


def test_terminal_prints_answer_then_candidates_grouped_by_object(result, capsys):
    print_result(replace(result, notes=["red \x1b[31m"]))
    text = capsys.readouterr().out
    lines, unwrapped = text.splitlines(), " ".join(text.split())
    assert max(map(len, lines)) <= 80 and "\x1b" not in text
    assert lines[0].startswith("BLIND") and "assumes this model" in lines[1]
    assert "p <= 0.001, at least 3.09 sigma one-sided (3.29 two-sided)" in unwrapped
    assert "Extrapolated from the trials' tail: p = 4.0e-06 (68% interval" in unwrapped
    assert "area 1244 deg2, excess 61.5 events, 0.0494 per deg2" in unwrapped
    assert "2.0e-06*" in text and "* extrapolated" in text
    ranks = [line[0] for line in lines if line[:1].isdigit() and line[1:3] == "  "]
    assert ranks == ["1", "3", "2", "4"]


@pytest.mark.parametrize(
    ("exceeding", "trials", "expected_prefix", "expected_values"),
    [
        (400, 1000, "No significant excess: 400 of 1,000", "p = 0.4, 0.25 sigma one-sided (0.84"),
        (1000, 1000, "No significant excess", "p = 1, 0.00 sigma"),
        (9, 1000, "A hint of an excess at RA 40.00", "p = 0.01, 2.33 sigma"),
        (1, 10_000, "Evidence of an excess", "p = 0.0002, 3.54 sigma"),
        (0, 0, "No trials have been counted", "no significance"),
        (0, 20, "Too few trials to tell", "p <= 0.048, at least 1.66 sigma"),
    ],
)
def test_verdict_follows_the_counted_p_value(
    result, exceeding, trials, expected_prefix, expected_values
):
    answer = formatting.format_answer(replace(result, exceeding=exceeding, trials=trials))
    assert answer.startswith(expected_prefix) and expected_values in answer


def test_upper_bounds_round_up():
    for trials in [*range(1, 400), 10**6, 10**8]:
        p = 1 / (trials + 1)
        assert p * (1 - 1e-9) <= float(formatting.format_p(p, is_bound=True)) <= 1.1 * p


def test_unblinded_scrambled_search_has_no_caveat(result):
    text = repr(replace(result, blind=False, model=None, candidates=[]))
    assert "BLIND" not in text and "assumes" not in text and "No candidates" in text


def test_a_failed_check_of_the_background_is_printed(result):
    assert "Warning" not in repr(result)
    mismodelled = replace(result, expectation=result.expectation * [0.3, 0.7])
    assert "Warning: The events depart from the background in right ascension" in repr(mismodelled)
