import numpy as np
import pytest

import nexting as nx
from nexting.events.episodes import UNLEARNED, Episodes
from nexting.models.waiting import Labels

WIDTH, STATES = 8, 200


def interleaved():
    """Three episodes at a time, as states and the ends between them."""
    rng = np.random.default_rng(0)
    running, keys, ends = [0, 1, 2], [], []
    for t in range(STATES):
        while rng.random() < 0.3:
            reward = rng.choice([0.0, 1.0, np.nan], p=[0.4, 0.4, 0.2])
            ends.append((t, running.pop(rng.integers(3)), reward))
            running.append(len(ends) + 2)
        keys.append(rng.choice([*running, UNLEARNED]))
    states = rng.integers(WIDTH, size=(STATES, 2)), rng.random((STATES, 2))
    return *states, np.array(keys), Labels(*map(np.array, zip(*ends, strict=True)))


def one_at_a_time(value, indices, values, keys, ends):
    waiting, predictions = {}, []
    for t, key in enumerate(keys):
        for ended, reward in zip(ends.keys[ends.after == t], ends.y[ends.after == t], strict=True):
            if (states := waiting.pop(ended, [])) and not np.isnan(reward):
                value.start(states[0])
                for x in states[1:]:
                    value.step(x, 0.0, 1.0)
                value.step(np.zeros(WIDTH), reward, 0.0)
        x = np.bincount(indices[t], values[t], WIDTH)
        predictions.append(value.predict(x))
        waiting.setdefault(key, []).append(x)
    return predictions


@pytest.mark.parametrize("size", [1, 7, STATES])
@pytest.mark.parametrize(
    "rule", [nx.TD(0.1, 0.9), nx.NStepTD(2, nx.LMS(0.1))], ids=["td", "n-step"]
)
def test_interleaved_episodes_learn_as_if_each_came_whole_at_its_end(rule, size):
    indices, values, keys, ends = interleaved()
    episodes, predictions = Episodes(nx.ValueFunction(rule, WIDTH), WIDTH, active=2), []
    for start in range(0, STATES, size):
        span, now = slice(start, start + size), ends.after // size == start // size
        come = Labels(ends.after[now] - start, ends.keys[now], ends.y[now])
        predictions.extend(episodes.observe_many(indices[span], values[span], keys[span], come))
    expected = one_at_a_time(nx.ValueFunction(rule, WIDTH), indices, values, keys, ends)
    assert np.ptp(expected) > 0.1
    assert predictions == pytest.approx(expected, abs=1e-6)
