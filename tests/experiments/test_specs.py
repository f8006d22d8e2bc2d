"""What a spec can name: several tasks, a user's own classes, and scaling."""

import sys
from pathlib import Path

import polars as pl
import pytest

import nexting as nx
from nexting import tasks
from nexting.experiments import spec

pytestmark = pytest.mark.usefixtures("no_figures")

HEAD = 'steps = 200\nseeds = 2\nrules.name = "LMS"\n'
CONCATENATE = "nexting.features.construction:Concatenate"
OWN = """
import numpy as np
import nexting as nx
from nexting.tasks import SupervisedTask

class Sloped(SupervisedTask):
    width = 2

    def __init__(self, slope, weights=(1, 0)):
        self.slope, self.weights = slope, weights

    def stream(self, seed):
        X = np.random.default_rng(seed).standard_normal((200, 2))
        yield X, self.slope * X @ self.weights

class Halved(nx.FeatureMap):
    inputs = width = 2

    def transform(self, X):
        return X / 2
"""


def read(text, folder):
    (folder / "spec.toml").write_text(HEAD + text)
    return spec.read(folder / "spec.toml")


def test_a_list_in_a_task_is_swept_at_every_depth(tmp_path):
    inner = '{name = "AbruptChange", period = [5, 50]}'
    found = read(f'task = {{name = "ShiftingScales", decades = [1, 2], task = {inner}}}', tmp_path)
    assert [(each.decades, each.task.period) for each in found["task"]["ShiftingScales"]] == [
        (1, 5),
        (1, 50),
        (2, 5),
        (2, 50),
    ]


def test_a_setting_that_holds_a_list_takes_it_whole(tmp_path):
    text = """
        task = {name = "MarkovRewardProcess", transitions = [[0, 1], [1, 0]], rewards = [0, 4], discount = 0.5}
        features = {name = "TileCoding", low = [0, 0], high = [1, 1], tiles = [2, 3], tilings = [1, 4]}
    """  # noqa: E501
    found = read(text, tmp_path)
    assert found["task"] == tasks.MarkovRewardProcess([[0, 1], [1, 0]], [0, 4], 0.5)
    assert [each.features for each in found["rules"]] == [
        nx.TileCoding([0, 0], [1, 1], [2, 3], tilings) for tilings in (1, 4)
    ]


def test_feature_maps_side_by_side(tmp_path):
    parts = '[{name = "Identity", dimensions = 1}, {name = "Fourier", low = 0, high = 1, order = [1, 2]}]'  # noqa: E501
    text = f'task.name = "RandomWalk"\nfeatures = {{name = "{CONCATENATE}", parts = {parts}}}'
    assert [each.features.width for each in read(text, tmp_path)["rules"]] == [3, 4]


def test_several_tasks_are_reported_each_and_together(sweep, capsys):
    text = '[[tasks]]\nname = "SignFlips"\nlabel = "=Fast"\nperiod = [2, 3]\n[[tasks]]\nname = "AbruptChange"'  # noqa: E501
    assert sweep(HEAD + text) == 0
    said = capsys.readouterr().out
    assert "Runs: 6 (3 × 1 × 2, tasks × settings × seeds)" in said
    assert "Device: CPU" in said
    assert "With one setting for all 3 tasks" in said
    best = pl.read_csv("out/best.csv")
    assert best["task"].to_list() == ["'=Fast (period = 2)", "'=Fast (period = 3)", "AbruptChange"]
    expected = nx.sweep(tasks.AbruptChange(), nx.LMS(), steps=200, seeds=2).losses.mean()
    assert best["loss"][2] == pytest.approx(expected)
    assert pl.read_csv("out/across_best.csv")["best"].to_list() == ["LMS"]


def test_files_and_targets_are_swept(sweep):
    for name in "ab":
        Path(f"{name}.csv").write_text("id,x,y,z\n1,1,2,3\n2,2,4,5\n3,3,6,9\n")
    text = 'task = {file = ["a.csv", "b.csv"], target = ["y", "z"], drop = ["id", "x"]}'
    assert sweep(f'rules.name = "LMS"\n{text}') == 0
    names = [f"{file}.csv (target = {target})" for file in "ab" for target in "yz"]
    assert pl.read_csv("out/runs.csv")["task"].to_list() == names


def test_a_users_task_and_features(sweep, request):
    Path("own_parts.py").write_text(OWN)
    request.addfinalizer(lambda: sys.modules.pop("own_parts"))
    task = 'task = {name = "own_parts:Sloped", slope = [1, 3], weights = [0, 2]}'
    assert sweep(f'{HEAD}{task}\nfeatures.name = "own_parts:Halved"') == 0
    runs, own = pl.read_csv("out/runs.csv"), sys.modules["own_parts"]
    assert runs["task"].to_list() == ["Sloped (slope = 1)"] * 2 + ["Sloped (slope = 3)"] * 2
    expected = nx.sweep(own.Sloped(3, (0, 2)), nx.LMS(), features=own.Halved(), steps=200, seeds=2)
    assert runs["loss"][2:].to_list() == pytest.approx(expected.losses[0])


def test_a_standardizer_and_a_network_take_the_tasks_width(sweep):
    text = """
        task.name = "ShiftingScales"
        [[features]]
        name = "Standardizer"
        [[features]]
        name = "Standardizer"
        forgetting = [0.01, 0.1]
        then = { name = "MLP", hidden = [4] }
    """
    assert sweep(HEAD + text) == 0
    features = [
        nx.Standardizer(20),
        *((nx.Standardizer(20, f), nx.MLP(20, 4)) for f in (0.01, 0.1)),
    ]
    expected = nx.sweep(tasks.ShiftingScales(), nx.LMS(), features=features, steps=200, seeds=2)
    assert pl.read_csv("out/runs.csv")["loss"].to_list() == pytest.approx(expected.losses.ravel())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('task.name = "absent:Task"', "Cannot load the task"),
        ('task.name = "nexting:LMS"', "not a subclass of nexting's Task"),
        ('task = {name = "SignFlips", period = []}', "period is an empty list"),
        ('task = {name = "SignFlips", period = [[1, 2]]}', "period must be a whole number"),
        ('task = {name = "SignFlips", label = 3}', "label must be one line"),
        ("tasks = []", "tasks must be one or more tables"),
        ('task = {file = [], target = "y"}', "file is an empty list"),
        ('task = {file = 3, target = "y"}', 'needs file = "..."'),
        ('task.name = "SignFlips"\nfeatures = {name = "Standardizer", forgetting = 2}', "below 1"),
        (
            'task.name = "SignFlips"\nfeatures = {name = "Standardizer", forgetting = "a"}',
            "forgetting",
        ),
        (
            'task.name = "SignFlips"\nfeatures = {name = "Standardizer", features = 3}',
            "take 3 inputs",
        ),
        ('task.name = "SignFlips"\nfeatures = {name = "Standardizer", robust = "no"}', "robust"),
        ('task.name = "SignFlips"\nfeatures = {name = "Standardizer", then = 1}', "then must be"),
        ('task.name = "SignFlips"\nfigures = ["gif"]', "png, pdf, svg, not 'gif'"),
        ('task.name = "SignFlips"\nfigures = "none, png,gif"', "png, pdf, svg, not 'gif'"),
        ('task.name = "CartPole"', "with its version, as in CartPole-v1"),
        ('task.name = "SignFlips"\nagents.name = "Agent"', "SignFlips has no actions"),
        ('task.name = "SignFlips"\ndevice = "gpu"\nbackend = "numba"', "needs the backend jax"),
        (
            'task.name = "SignFlips"\ndevice = "cpu:9"\nbackend = "jax"',
            "JAX finds no device 'cpu:9'",
        ),
        ('task.name = "SignFlips"\ndevice = 0', "device must be like"),
    ],
)
def test_what_is_wrong_is_named_before_anything_is_written(sweep, capsys, text, message):
    assert sweep(HEAD + text) == 2
    assert message in capsys.readouterr().err
    assert not Path("out").exists()
