"""From format 1: the ready-made models and `Standardizer`.

Format 1 kept no recipe, so this holds that of release 0.1.0, and the layouts that format 2 expects.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from nexting.state.codec import Node
from nexting.state.shapes import require_shape

Fields = dict[str, Any]

LAGS, TREND_RATES, ACTIVE, HEAD = 5, (0.25, 0.06, 0.015), 32, 2
FILTERS = "steady Kalman", "drifting Kalman", "quick Kalman"
DRIFTS = {False: (1e-9, 3e-6, 2e-4), True: (1e-6, 2e-5, 3e-3)}  # by whether the target is binary
LINEAR_VOTING = {"rate": 0.004, "caution": 10.0, "evidence": 5.0, "tolerance": 1.0}
PLAIN_VOTING = {"rate": 0.001, "evidence": 20.0, "tolerance": 8.0, "sparsity": 0.3}
PLAIN_VOTING |= {"is_relative": True}
STATISTICS = "count mean variance center scale low high age restarts"
MOVEMENTS = "is_numeric missing last labelled trend usual seen level_power step_power change_power"
MOVEMENTS += " departure_power change_gain departure_gain"
HIDDEN, NUMBER, CATEGORY, PAST = range(4)
LABEL, SERIES, OWN_INPUTS = 2, 3, [HIDDEN] * 4 + [NUMBER] + [PAST] * 6


def _node(tag: str, /, **fields: Any) -> Node:
    return Node(tag, fields)


def _records(count: int, /, **fields: Any) -> Any:
    """A table with these columns: of whole numbers or truths if given so, and else of floats."""
    dtype = np.dtype([(name, np.asarray(value).dtype) for name, value in fields.items()])
    table = np.zeros(count, dtype)
    for name, value in fields.items():
        table[name] = value
    return table


def _checked(array: Any, *shape: int, dtype: Any = float) -> Any:
    require_shape("An array", array, shape, dtype)
    return array


def _one(table: Any) -> Fields:
    """The fields of a table that has one record."""
    _checked(table, 1, dtype=table.dtype)
    return {name: table[0][name] for name in table.dtype.names}


def _moments(rows: Any) -> Any:
    names = STATISTICS.split()
    return _records(
        rows.shape[1], **dict(zip(names, _checked(rows, 9, rows.shape[1]), strict=True))
    )


def _standardizer(fields: Fields) -> Node:
    moments = _moments(fields["moments"])
    return Node("Standardizer", fields | {"moments": moments, "features": moments.size})


def _anticipator(fields: Fields) -> Node:
    fields["groups"] = fields.pop("outlooks")
    return Node("Anticipator", fields)


def _model(tag: str, fields: Fields) -> Node:
    old = fields.pop("forecaster").fields
    kinds: dict[Any, tuple[str, ...]] = {}
    for name, kind in old["columns"]:
        kinds[name] = (*kinds.get(name, ()), kind)
    reader = _node(
        "ColumnReader",
        categories=frozenset(),
        reads_words=old["rule"] is None,
        verbatim=frozenset(name for name in kinds if "category" in kinds[name]),
        kinds=kinds,
        coded={},
        is_day_first={},
    )
    series = _node("SeriesIndex", names=(), numbers={})
    predictor = _Predictor(old, fields["history"], fields["horizon"]).node()
    return Node(tag, fields | {"series": series, "reader": reader, "predictor": predictor})


class _Predictor:
    def __init__(self, old: Fields, history: bool, horizon: int) -> None:
        self.old, self.history, self.horizon = old, history, horizon
        self.parts = parts = old["parts"]
        self.assembly, self.mixture = parts["assembly"], parts["mixture"]
        self.layout, self.vote = _one(self.assembly["layout"]), _one(self.mixture["vote"])
        self.past = _one(self.assembly["history"]["past"])
        self.level, self.change = _moments(self.assembly["history"]["moments"])[:, None]
        self.is_binary, self.is_default = old["binary"], old["rule"] is None
        self.has_fit = self.is_default and not self.is_binary
        self.kinds = [kind for _, kind in old["columns"]]
        roles = [{"number": NUMBER, "category": CATEGORY}.get(kind, HIDDEN) for kind in self.kinds]
        self.roles = [*OWN_INPUTS, *roles[:64]] * self.is_default

    def node(self) -> Node:
        parts, updates, columns = self.parts, int(self.vote["updates"]), len(self.kinds)
        written, due = _checked(parts["journal"]["counts"], 2, dtype=np.int64).tolist()
        _, means, savings = _checked(parts["relevance"]["tally"], 3, columns + 1)
        relevance = _node(
            "Relevance",
            count=updates,
            loss=savings[-1],
            means=np.r_[0, 0, means[:-1]],
            savings=np.r_[0, 0, savings[:-1]],
            joint_savings=np.full(3, savings[:-1].clip(0).sum()),
        )
        return _node(
            "Predictor",
            horizon=self.horizon,
            missing_targets=_one(parts["status"])["missing_targets"],
            mean_weight=1.0,
            search_at=due + updates - written if self.is_default else 1 << 62,
            rule=self.old["rule"],
            time=None,
            uses_history=self.history,
            columns=self.old["columns"],
            encoder=self.encoder(),
            head=self.probability_head() if self.is_binary else self.number_head(),
            ensemble=_node(
                "Ensemble", updates=updates, stages=self.stages(), buffer=self.buffer(written)
            ),
            slots=self.slots(),
            relevance=relevance,
        )

    def encoder(self) -> Node:
        layout, signals, rows = self.layout, self.assembly["signals"], int(self.layout["rows"])
        memory = dict(
            zip(MOVEMENTS.split(), _checked(signals["memory"], 13, len(self.kinds)), strict=True)
        )
        memory |= {name: memory[name][None] for name in ("last", "labelled", "trend", "usual")}
        memory["is_numeric"] = memory["is_numeric"] != 0
        history = _node(
            "History",
            is_used=self.history,
            trend_rates=np.array(TREND_RATES),
            lags=_checked(self.past["lags"], LAGS)[None],
            trends=self.past["trends"][None],
            levels=self.level,
            changes=self.change,
            lowest=np.array([self.past["lowest"]]),
            unknown=np.zeros(1, np.int64),
        )
        clock = _node(
            "SeriesClock",
            intervals=np.zeros(32),
            is_open=np.zeros(2016, bool),
            times=np.full(1, np.nan),
            ticks=np.array([rows]),
        )
        places = np.r_[0, np.ones(len(OWN_INPUTS) - 1, np.int64), HEAD : HEAD + 64][
            : len(self.roles)
        ]
        roles, owners = np.array(self.roles, np.int64), self.parts["relevance"]["owners"]
        inputs = _records(
            places.size,
            place=places,
            owner=places.clip(1),
            role=roles,
            is_feature=False,
            period=0.0,
            width=0.0,
        )
        first = {kind: HEAD + j for j, kind in reversed(list(enumerate(self.kinds)))}
        return _node(
            "Encoder",
            **{
                name: layout[name]
                for name in ("history_at", "movements_at", "contexts_at", "context_width")
            },
            rows=rows,
            is_rich=self.is_default,
            movement_count=layout["movements"],
            searched=self.old["searched"],
            adoptions=self.old["adoptions"],
            time_place=first.get("timestamp", -1),
            time_of_day_place=first.get("time of day", -1),
            history=history,
            movements=_node("Movements", moments=_moments(signals["moments"]), **memory),
            contexts=self.contexts(),
            clock=clock,
            owners=_checked(owners, len(owners), 2, dtype=np.int64) + HEAD,
            inputs=inputs,
            tokens=np.zeros(len(self.kinds), np.int64),
        )

    def contexts(self) -> Node:
        old = self.assembly["contexts"]
        defined = old["definitions"]
        recent = {name: defined[name] for name in ("surprise", "targets", "levels")}
        return _node(
            "Contexts",
            least_rate=old["least_rate"],
            filled=_checked(old["filled"], 1, dtype=np.int64)[0],
            definitions=defined["parts"],
            salts=defined["salt"],
            recent=_records(len(defined), **recent)[None],
            table=old["table"],
        )

    def probability_head(self) -> Node:
        labels, ones = float(self.layout["labels"]), self.layout["ones"]
        totals = {"series_ones": np.array([ones]), "series_totals": np.array([labels])}
        return _node("ProbabilityHead", labels=int(labels), ones=ones, total=labels, **totals)

    def number_head(self) -> Node:
        past, calibration = self.past, _one(self.parts["calibration"])
        (least, greatest), touches = past["bounds"], past["touches"]
        series = _records(
            1,
            offset=past["offset"],
            jump=past["shift"],
            **{name: past[name] for name in ("farthest", "suspect", "run")},
            least=least,
            least_touches=touches[0],
            greatest=greatest,
            greatest_touches=touches[1],
            origin=0.0,
            scale=0.0,
            prediction=np.nan,
            error=0.0,
        )
        intervals = _node(
            "Intervals",
            spreads=np.array([calibration["spread"]]),
            errors=np.array([calibration["errors"]]),
            multipliers=calibration["multipliers"][None],
            factors=np.ones((2, 25)),
            counts=np.zeros((2, 25)),
        )
        counts = {"labels": self.layout["labels"], "glitches": past["glitches"]}
        return _node(
            "NumberHead", **counts, agreement=1.0, power=1.0, series=series, intervals=intervals
        )

    def stages(self) -> list[Node]:
        states, count = self.mixture["states"], 6 if self.is_default else 1
        shares = np.r_[0, _checked(self.mixture["shares"], count)]
        losses = _checked(self.mixture["losses"], count)
        if not self.is_default:
            rule = self.old["rule"]
            return [
                self.stage(
                    "linear",
                    {},
                    [self.linear(rule.tag, rule, *states, is_alone=True)],
                    shares,
                    [1, 1],
                )
            ]
        drift, variance = (1e-5, 0.02) if self.is_binary else (1e-8, 0.003)
        auto = _node("AutoK1", step_size=0.01, meta_step_size=0.02, timescale=500.0)
        narrow, broad = (_node("DiagonalKalman", drift=drift, variance=v) for v in (0.2, variance))
        members = [
            self.filters(states[:3], losses[:3]),
            self.linear("AutoK1 on the columns", auto, states[3], sees_levels=True),
            self.linear("diagonal Kalman on the columns", narrow, states[4], sees_levels=True),
            self.linear("diagonal Kalman on everything", broad, states[5]),
        ]
        fit, share = self.least_squares()
        ratio = fit.fields.get("own_loss", 1) / (fit.fields.get("baseline_loss", 1) + 1e-300)
        plain = self.stage("plain", PLAIN_VOTING, [fit], np.array([1 - share, share]), [1, ratio])
        linear = self.stage("linear", LINEAR_VOTING, members, shares, [losses.max(), *losses])
        return [linear, plain] if self.has_fit else [linear]

    def stage(
        self, name: str, voting: Fields, members: list[Node], shares: Any, losses: Any
    ) -> Node:
        """Its vote gets a record of about these losses, by which these shares are the best."""
        excess = (np.array(losses) / (min(losses) + 1e-300) - 1).clip(0.05, 1000)
        apart, power = (np.eye(shares.size) - shares) * np.sqrt(excess), self.vote["usual_power"]
        products = (1.0 if self.is_binary or name == "plain" else power) * (1 + apart @ apart.T)
        count = float(self.vote["updates"])
        vote = _node(
            "Vote",
            **voting,
            scale=power,
            count=count,
            noise=1 / min(count + 1, 1000),
            shares=shares,
            products=products,
            leads=0 * shares,
            scatters=0 * shares,
        )
        powers = {
            "recent_power": self.vote["recent_power"],
            "usual_power": power,
            "calm_power": power,
        }
        return _node("Stage", name=name, members=members, vote=vote, **powers)

    def linear(self, name: str, rule: Node, rows: Any, **roles: bool) -> Node:
        _checked(rows, len(rows), len(self.parts["relevance"]["owners"]))
        rows = rows[:, : self.layout["history_at"]] if "sees_levels" in roles else rows
        return _member("LinearMember", name, state=(rule, int(self.vote["updates"]), rows), **roles)

    def filters(self, states: list[Any], losses: Any) -> Node:
        seats, variance = self.parts["seats"], self.vote["variance"]
        _checked(seats["values"], ACTIVE)
        agreement, power = seats["evidence"]
        rule = _node("Kalman", drift=0.0, noise=1.0, variance=float(variance))
        updates = int(self.vote["updates"])
        return _member(
            "KalmanFilters",
            "Kalman filters",
            casts=3,
            selector=1,
            variance=variance,
            names=list(FILTERS),
            drifts=np.array(DRIFTS[self.is_binary]),
            losses=losses / (4 if self.is_binary else 1),
            filters=[_rule_state(rule, updates, ("w", "g", "q"), rows) for rows in states],
            active_set=_node(
                "ActiveSet", members=seats["holders"], agreement=agreement, power=power
            ),
        )

    def least_squares(self) -> tuple[Node, float]:
        """And its share. Its weights were in the target's own units."""
        old, width = self.parts["fit"], self.has_fit * (3 + min(len(self.kinds), 64))
        standing, (anchored, origins, gains, _) = (
            _one(old["standing"]),
            _checked(old["frame"], 4, width),
        )
        _checked(old["settings"], 2 * self.has_fit)
        rows = _checked(old["state"], (3 + width) * self.has_fit, -(-width // 8) * 8)[
            :, :width
        ].copy()
        if not self.has_fit:
            return _node(""), 0.0
        rows[0] *= gains[1]
        rule = _node("RLS", forgetting=0.9999, regularization=1e-5)
        member = _member(
            "LeastSquares",
            "least squares",
            most_columns=64,
            age=standing["age"],
            own_loss=standing["loss"],
            baseline_loss=standing["rival"],
            edge=standing["edge"],
            state=_rule_state(rule, 0, ("w", "g", "energy"), rows),
            origins=np.where(anchored, origins, np.nan)[3:],
            gains=gains[3:],
            target_origins=origins[1:2],
            target_gains=gains[1:2],
        )
        return member, standing["share"]

    def inputs_of(self, rows: Any) -> Any:
        inputs = np.full((len(rows), len(self.roles)), np.nan)
        if self.is_default:
            inputs[:, :HEAD], inputs[:, len(OWN_INPUTS) :] = (
                rows[:, :HEAD],
                rows[:, HEAD : HEAD + 64],
            )
        return inputs

    def buffer(self, written: int) -> Node:
        """The journal's rows serve the search. They have no baseline, and so no weight."""
        lines = self.parts["journal"]["lines"]
        _checked(lines, 4096 * self.is_default, HEAD + min(len(self.kinds), 64) + 1)
        inputs = self.inputs_of(np.roll(lines[:, :-1], -written * (written > 4096), axis=0))
        if self.is_default:
            inputs[:, LABEL], inputs[:, SERIES] = (
                np.roll(lines[:, -1], -written * (written > 4096)),
                0,
            )
        encoding = _records(
            0, input=0, is_indicator=False, value=0.0, owner=0, center=0.0, gain=0.0
        )
        return _node(
            "ReplayBuffer",
            limit=16_384 * self.is_default,
            count=min(written, len(lines)),
            latest=min(written, len(lines)) - 1,
            inputs=inputs,
            baselines=np.zeros((len(lines), 1), np.float32),
            targets=np.zeros(len(lines)),
            weights=np.zeros(len(lines)),
            encoding=encoding,
            edges=np.zeros((0, 255)),
        )

    def slots(self) -> Node:
        examples = self.parts["examples"]
        notes, count = examples["notes"], len(examples["notes"])
        rows = _checked(examples["rows"], count, HEAD + len(self.kinds))
        offset = notes["offset"] if self.has_fit else np.full(count, self.past["offset"])
        start, unit, mean = notes["start"], notes["unit"], notes["mean"]
        with np.errstate(all="ignore"):
            shift = 0.0 if self.is_binary else np.nan_to_num((start - self.level["center"]) / unit)
        origins = _records(
            count,
            series=0,
            tick=np.nan_to_num(rows[:, 0]).astype(np.int64) + self.horizon,
            steps=(np.arange(count) <= self.layout["rows"]).astype(np.int64),
            updates=-1,
            token_count=0,
            time=np.nan,
            offset=offset,
            start=start,
            unit=unit,
            center=notes["center"],
            shift=shift,
            gain=1.0,
            spread=notes["spread"],
        )
        first = 1 / (1 + np.exp(-notes["center"])) if self.is_binary else np.zeros(count)
        votes = [first, *notes["votes"].T[: 6 if self.is_default else 1], mean]
        votes += [
            mean + notes["gap"].clip(-1e5, 1e5),
            mean + notes["share"] * notes["gap"],
        ] * self.has_fit
        return _node(
            "Slots",
            origins=origins,
            rows=rows,
            features=examples["features"],
            inputs=self.inputs_of(rows),
            tokens=np.zeros((count, 0), np.int64),
            token_columns=np.zeros((count, 0), np.int64),
            lags=(notes["lags"] - offset[:, None])[:, [0] + [1] * (LAGS - 1)],
            votes=np.stack(votes, axis=1)[:, :, None],
        )


def _member(tag: str, name: str, **fields: Any) -> Node:
    return _node(tag, name=name, standing=_node("Standing"), **fields)


def _rule_state(rule: Node, updates: int, names: Iterable[str], rows: Any) -> Node:
    fields = dict(zip(names, rows, strict=False))
    return _node(
        "RuleState", rule=rule, updates=updates, fields=fields | {"_matrix": rows[len(fields) :]}
    )


MIGRATION: dict[str, Callable[[Fields], Node]] = {
    "Anticipator": _anticipator,
    "Outlook": partial(Node, "ComingAverages"),
    "Standardizer": _standardizer,
    "Regressor": partial(_model, "Regressor"),
    "Classifier": partial(_model, "Classifier"),
}
