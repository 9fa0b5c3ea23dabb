"""From a user's files and flags to what a study needs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamadj.errors import StreamadjError
from streamadj.experiments.data.dataset import Dataset
from streamadj.experiments.data.loading import load
from streamadj.io import Source
from streamadj.settings import Settings

_UNITS = {"day": "D", "month": "M", "year": "Y"}


def prepare(
    source: Source, given: Mapping[str, Any], contrasts: Mapping[str, str], per_author: str | None
) -> tuple[Dataset, Settings, dict[str, str]]:
    """The data, the engine's settings, and facts about both for the report."""
    asked = Settings.parse(given)
    data, incomplete = load(source.table(), source.columns.label or "label", asked.keywords, contrasts)
    facts = {"Data": f"{len(data):,} messages"}
    if data.has_authors:
        facts["Data"] += f" by {len(np.unique(data.author)):,} authors"
    if per_author:
        data, _ = data.merge(_periods(data, per_author))
        facts["Data"] += f", joined into {len(data):,} documents"
    if incomplete:
        facts["Left out"] = f"{incomplete:,} messages that lack the label or a confounder"
    if source.skipped:
        facts["Skipped"] = f"{len(source.skipped):,} bad rows"
    # Keyword confounders are columns by now, which lets a test withhold them and `noise` corrupt them.
    return data, Settings.parse({**given, "confounders": asked.names, "keywords": {}}), facts


def _periods(data: Dataset, period: str) -> np.ndarray:
    if not data.has_authors:
        raise StreamadjError("--per-author needs the messages' authors: give --author")
    if period == "all":
        return np.zeros(len(data), int)
    if data.time is None:
        raise StreamadjError(f"--per-author {period} needs the messages' times: give --time")
    return data.time.astype(f"datetime64[{_UNITS[period]}]").astype(int)
