"""The run identity: canonical data, independent of file locations and of display text."""

import json
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from skysift.background.background import Background
from skysift.methods.base import Method

#: The fields of a `Sample` that change no statistic. Any other field is part of the identity.
_DESCRIPTIVE_SAMPLE_FIELDS = {"name", "sha256", "columns", "uneven_exposure"}


def build_identity(
    background: Background, methods: Sequence[Method], blind: bool
) -> dict[str, Any]:
    """JSON values that, with the seed, determine every test statistic."""
    events = background.events
    identity = {
        "events": replace(events, allowed=None).checksum,
        "region": events.allowed.to_dict() if events.allowed else None,
        **{
            field.name: [getattr(sample, field.name) for sample in events.samples]
            for field in fields(events.samples[0])
            if field.name not in _DESCRIPTIVE_SAMPLE_FIELDS
        },
        **background.dataset.to_dict(),
        "background": background.to_dict(),
        "blinding": blind,
        "methods": [method.to_dict() for method in methods],
    }
    return json.loads(json.dumps(identity))
