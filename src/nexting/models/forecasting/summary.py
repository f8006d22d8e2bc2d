"""What a forecaster has found out, and how its own past forecasts did."""

from typing import Any

import numpy as np

from nexting.models.encoding.seasons import name_of
from nexting.models.forecasting.core import Core
from nexting.models.forecasting.future import Future


def describe(core: Core, future: Future) -> dict[str, Any]:
    form, panel, given = future.format, core.panel, future.given(core)
    learner, inputs = core.learner_for(given), [name for name, _ in form.inputs]
    known = dict(zip(inputs, given, strict=True))
    by_step, by_series = learner.head.by_step, learner.head.by_series[: form.count]
    clock, rows = panel.clock, future.rows
    last_times = np.r_[clock.times, np.full(form.count, np.nan)]
    latest = np.fmax.reduce(last_times)
    distances = (rows.times - last_times[rows.series]) / (clock.step or np.inf)
    distances *= clock.open_slots / clock.slots if clock.has_closures() else 1
    return {
        "rows": panel.rows,
        "old_rows": panel.old_rows,
        "untimed_rows": form.untimed_rows,
        "wild_targets": panel.wild_targets,
        "last_time": None if np.isnan(latest) else form.spelled(latest),
        "series": form.count,
        "ended_series": int(
            np.sum(last_times < latest - max(panel.steps, 3) * (clock.step or np.inf))
        ),
        "distant_series": int(np.unique(rows.series[distances > 2 * panel.steps + 3]).size),
        "time": form.time,
        "step": panel.clock.step,
        "step_months": panel.clock.months,
        "is_dated": bool(form.is_dated),
        "seasons": [name_of(season, panel.clock) for season in panel.smoothers.in_use()],
        "naive_lag": panel.short_lag,
        "known_ahead": [name for name in known if known[name]],
        "not_known_ahead": [name for name in known if not known[name]],
        "members": {name: round(share, 3) for name, share in learner.ensemble.shares().items()},
        **errors(*(by_step[name].sum() for name in by_step.dtype.names)),
        "by_step": [{"step": k, **errors(*each)} for k, each in enumerate(by_step.tolist(), 1)],
        "by_series": [
            {"series": list(label), **errors(*each)}
            for label, each in zip(form.labels, by_series.tolist(), strict=False)
        ],
    }


def errors(count: float, error: float, naive_error: float, covered: float) -> dict[str, Any]:
    """Mean absolute errors, and the share of targets within the 90% intervals."""
    totals = {"mae": error, "naive_mae": naive_error, "coverage": covered}
    means = {name: float(total / count) if count else None for name, total in totals.items()}
    return {"forecasts": int(count), **means}
