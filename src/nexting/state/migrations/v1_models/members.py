"""From format 1: a model's members and votes. It kept no recipe, so this is that of 0.1.0."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from nexting.state.codec import Node
from nexting.state.migrations.v1_models.old import Fields, OldModel, checked, node, only_record

ACTIVE = 32
FILTERS = "steady Kalman", "drifting Kalman", "quick Kalman"
DRIFTS = {False: (1e-9, 3e-6, 2e-4), True: (1e-6, 2e-5, 3e-3)}  # by whether the target is binary
LINEAR_VOTING = {"rate": 0.004, "caution": 10.0, "evidence": 5.0, "tolerance": 1.0}
PLAIN_VOTING = {"rate": 0.001, "evidence": 20.0, "tolerance": 8.0, "sparsity": 0.3}
PLAIN_VOTING |= {"is_relative": True}


def stages(old: OldModel) -> list[Node]:
    states, count = old.mixture["states"], 6 if old.is_default else 1
    shares = np.r_[0, checked(old.mixture["shares"], count)]
    losses = checked(old.mixture["losses"], count)
    if not old.is_default:
        rule = old.fields["rule"]
        member = _linear(old, rule.tag, rule, *states, is_alone=True)
        return [_stage(old, "linear", {}, [member], shares, [1, 1])]
    drift, variance = (1e-5, 0.02) if old.is_binary else (1e-8, 0.003)
    auto = node("AutoK1", step_size=0.01, meta_step_size=0.02, timescale=500.0)
    narrow, broad = (node("DiagonalKalman", drift=drift, variance=v) for v in (0.2, variance))
    members = [
        _filters(old, states[:3], losses[:3]),
        _linear(old, "AutoK1 on the columns", auto, states[3], sees_levels=True),
        _linear(old, "diagonal Kalman on the columns", narrow, states[4], sees_levels=True),
        _linear(old, "diagonal Kalman on everything", broad, states[5]),
    ]
    fit, share = _least_squares(old)
    ratio = fit.fields.get("own_loss", 1) / (fit.fields.get("baseline_loss", 1) + 1e-300)
    plain = _stage(old, "plain", PLAIN_VOTING, [fit], np.array([1 - share, share]), [1, ratio])
    linear = _stage(old, "linear", LINEAR_VOTING, members, shares, [losses.max(), *losses])
    return [linear, plain] if old.has_fit else [linear]


def _stage(
    old: OldModel, name: str, voting: Fields, members: list[Node], shares: Any, losses: Any
) -> Node:
    """Its vote gets a record of about these losses, by which these shares are the best."""
    excess = (np.array(losses) / (min(losses) + 1e-300) - 1).clip(0.05, 1000)
    apart, power = (np.eye(shares.size) - shares) * np.sqrt(excess), old.vote["usual_power"]
    products = (1.0 if old.is_binary or name == "plain" else power) * (1 + apart @ apart.T)
    count = float(old.vote["updates"])
    vote = node(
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
    powers = {"recent_power": old.vote["recent_power"], "usual_power": power, "calm_power": power}
    return node("Stage", name=name, members=members, vote=vote, **powers)


def _linear(old: OldModel, name: str, rule: Node, rows: Any, **roles: bool) -> Node:
    checked(rows, len(rows), len(old.parts["relevance"]["owners"]))
    rows = rows[:, : old.layout["history_at"]] if "sees_levels" in roles else rows
    return _member("LinearMember", name, state=(rule, int(old.vote["updates"]), rows), **roles)


def _filters(old: OldModel, states: list[Any], losses: Any) -> Node:
    seats, variance = old.parts["seats"], old.vote["variance"]
    checked(seats["values"], ACTIVE)
    agreement, power = seats["evidence"]
    rule = node("Kalman", drift=0.0, noise=1.0, variance=float(variance))
    updates = int(old.vote["updates"])
    return _member(
        "KalmanFilters",
        "Kalman filters",
        casts=3,
        selector=1,
        variance=variance,
        names=list(FILTERS),
        drifts=np.array(DRIFTS[old.is_binary]),
        losses=losses / (4 if old.is_binary else 1),
        filters=[_rule_state(rule, updates, ("w", "g", "q"), rows) for rows in states],
        active_set=node("ActiveSet", members=seats["holders"], agreement=agreement, power=power),
    )


def _least_squares(old: OldModel) -> tuple[Node, float]:
    """And its share. Its weights were in the target's own units."""
    fit, width = old.parts["fit"], old.has_fit * (3 + min(len(old.kinds), 64))
    standing = only_record(fit["standing"])
    anchored, origins, gains, _ = checked(fit["frame"], 4, width)
    checked(fit["settings"], 2 * old.has_fit)
    rows = checked(fit["state"], (3 + width) * old.has_fit, -(-width // 8) * 8)[:, :width].copy()
    if not old.has_fit:
        return node(""), 0.0
    rows[0] *= gains[1]
    rule = node("RLS", forgetting=0.9999, regularization=1e-5)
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


def _member(tag: str, name: str, **fields: Any) -> Node:
    return node(tag, name=name, standing=node("Standing"), **fields)


def _rule_state(rule: Node, updates: int, names: Iterable[str], rows: Any) -> Node:
    fields = dict(zip(names, rows, strict=False))
    return node(
        "RuleState", rule=rule, updates=updates, fields=fields | {"_matrix": rows[len(fields) :]}
    )
