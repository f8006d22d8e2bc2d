import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nexting as nx
from nexting import tasks
from nexting.experiments import spec
from nexting.experiments.tabular import read_task

EXAMPLES = Path(__file__).parents[2] / "examples"
HEAD = 'steps = 200\nseeds = 2\ntask.name = "SignFlips"\n'


def test_the_example_writes_every_table_and_figure_and_then_resumes(sweep, capsys):
    text = (EXAMPLES / "sutton1992.toml").read_text().replace("seeds = 20", "seeds = 4")
    assert sweep(text) == 0
    assert "Runs: 116 (29 × 4, settings × seeds). Diverged: 4." in capsys.readouterr().out
    tables = {f"{n}.{s}" for n in ("summary", "best", "comparisons") for s in ("csv", "md", "tex")}
    drawn = "curves", "sensitivity", "heat_map", "step_sizes"
    figures = {f"{name}.{suffix}" for name in drawn for suffix in ("png", "pdf", "svg")}
    others = {"runs.csv", "curves.csv", "finished.sqlite", "device.txt"}
    assert {path.name for path in Path("out").iterdir()} == tables | figures | others
    first = Path("out/runs.csv").read_text()
    runs = pl.read_csv("out/runs.csv")
    assert runs.filter("diverged").select("method", "step_size", "loss").unique().rows() == [
        ("LMS", 0.1, None)
    ]
    assert pl.read_csv("out/best.csv")["loss"].to_list() == pytest.approx(
        [3.39, 1.5, 1.04, 2.25], rel=0.07
    )

    assert sweep(text, "--workers", "1", "--figures", "none") == 0
    assert "Kept from before: 116." in capsys.readouterr().out
    assert Path("out/runs.csv").read_text() == first
    assert not Path("out/heat_map.png").exists()


def test_lists_in_a_rule_are_swept_at_every_depth():
    candidates = spec.read(EXAMPLES / "random_walk.toml")["rules"]
    assert len(candidates) == 51
    assert candidates[1].rule == nx.NStepTD(1, nx.LMS(0.05))
    assert candidates[1].features == nx.StateAggregation(0, 1, 20)
    assert candidates[25].method == "TD(λ)"


@pytest.mark.usefixtures("no_figures", "own_rule")
def test_a_users_rule_nested_tasks_and_several_feature_maps(sweep):
    text = """
        steps = 300
        seeds = [7]
        task = { name = "ShiftingScales", decades = 0.1, task = { name = "AbruptChange" } }
        [[rules]]
        name = "own_delta:Delta"
        loss = [0.01, 0.02]
        [[rules]]
        name = "lms"
        features = [
            { name = "Identity", dimensions = 20 },
            { name = "MLP", inputs = 20, hidden = [4] },
        ]
    """
    assert sweep(text) == 0
    runs = pl.read_csv("out/runs.csv")
    task = tasks.ShiftingScales(task=tasks.AbruptChange(), decades=0.1)
    expected = nx.sweep(task, nx.LMS(0.01), steps=300, seeds=[7]).losses.item()
    assert runs["rule.loss"].to_list() == [0.01, 0.02, None, None]
    assert runs["features"].to_list() == [None, None, "Identity", "MLP"]
    assert runs["loss"].gather([0, 2]).to_list() == pytest.approx([expected] * 2)


def test_a_label_stays_text_and_figures_survive_a_sweep_that_all_diverges(sweep, capsys):
    label = "label = '=[red]$\\x{$|_a'\n"
    rule = '[[rules]]\nname = "IDBD"\nstep_size = [50, 5000]\nmeta_step_size = [0, 1]\n'
    assert sweep(f"watch = [0]\n{HEAD}{rule}{label}") == 0
    assert "=[red]$\\x{$|_a" in capsys.readouterr().out
    assert pl.read_csv("out/runs.csv")["method"][0] == "'=[red]$\\x{$|_a"
    assert r"=\[red\]\$\\x{\$\|\_a" in Path("out/best.md").read_text()
    assert r"={[}red]\$\textbackslash{}x\{\$\textbar{}\_a" in Path("out/best.tex").read_text()


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("label", ["α\u00a0=\u202f0.1", "TD\u200d\u00ad\u3000(λ)"])
def test_a_label_may_have_any_kind_of_space(sweep, label):
    assert sweep(f'{HEAD}[[rules]]\nname = "LMS"\nlabel = "{label}"\n') == 0
    assert pl.read_csv("out/runs.csv")["method"][0] == label


@pytest.mark.usefixtures("no_figures")
def test_a_spec_can_name_networks_and_how_their_units_are_renewed(sweep):
    renewed = '{name = "MLP", inputs = 20, hidden = [4], renewal = {name = "ContinualBackprop"}}'
    others = '{name = "TraceUnits", inputs = 20, units = 2}'
    assert sweep(f'{HEAD}[[rules]]\nname = "UPGD"\nfeatures = [{renewed}, {others}]\n') == 0
    runs = pl.read_csv("out/runs.csv")
    assert set(runs["features"]) == {"MLP", "TraceUnits"}
    assert set(runs["features.renewal"]) == {"ContinualBackprop", "0.0"}
    assert runs["loss"].is_finite().all()


@pytest.mark.usefixtures("no_figures")
def test_a_killed_sweep_resumes(sweep, capsys):
    text = 'steps = 200_000\nseeds = 12\ntask.name = "SignFlips"\nrules.name = "IDBD"'
    Path("spec.toml").write_text(text)
    script = (
        "import os, pathlib, nexting as nx; from nexting.experiments.spec import read;"
        "spec = read(pathlib.Path('spec.toml'), pathlib.Path('out'));"
        "nx.sweep(**spec, workers=1, progress=lambda *_: os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert sweep(text) == 0
    assert "Kept from before: 0." not in capsys.readouterr().out
    whole = nx.sweep(**spec.read(Path("spec.toml")))
    assert Path("out/runs.csv").read_text() == whole.runs.write_csv()


@pytest.mark.usefixtures("no_figures")
def test_a_table_with_gaps_text_and_a_target_in_words(sweep):
    rows = ["1,red,no", "3,blue,yes", "5,red,", "NA,,yes"]
    Path("data.csv").write_text("\n".join(["size,colour,Bought", *rows]))
    table = read_task("data.csv", "bought")
    np.testing.assert_array_equal(table.y, [0, 1, 1])
    np.testing.assert_allclose(table.X, [[1, 0, 1, 0], [1, 1, 0, 1], [1, 0, 0, 0]])
    text = 'loss = "logistic"\ntask = {file = "data.csv", target = "bought"}\nrules.name = "K1"'
    assert sweep(text) == 0
    expected = nx.sweep(table, nx.K1(), loss="logistic").losses.item()
    assert pl.read_csv("out/runs.csv")["loss"].item() == expected


@pytest.mark.usefixtures("no_figures")
def test_what_is_doubtful_in_a_table_is_said(sweep, capsys):
    Path("data.csv").write_text("x,y\n" + "1,2\n3,4\n" * 20 + "broken,5\n")
    assert sweep('task = {file = "data.csv", target = "y"}\nrules.name = "LMS"') == 0
    assert "'broken', in row 41" in capsys.readouterr().err


def test_a_stray_word_in_the_first_row_leaves_a_column_numeric(tmp_path):
    numbers = "".join(f"{n}.5,{n}\n" for n in range(100))
    (tmp_path / "data.csv").write_text("x,y\n#REF!,0\n" + numbers)
    with pytest.warns(UserWarning, match="#REF!"):
        assert read_task(tmp_path / "data.csv", "y").X.shape == (101, 2)


def test_a_timescale_makes_the_targets_coming_average_the_answer(tmp_path):
    (tmp_path / "log.csv").write_text("level\n0\n0\n" + "8\n" * 50)
    recording = read_task(tmp_path / "log.csv", "level", timescale=2)
    assert recording.answers(0, recording.X[:3]) == pytest.approx([4, 8, 8])
    assert recording.length == 42  # 2⁻¹⁰ is the first discount below a thousandth


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + 'burnin = 5\nrules.name = "LMS"', "no key 'burnin'. Did you mean 'burn_in'?"),
        (HEAD + 'rules.name = "IDDB"', "'IDDB'. Did you mean 'IDBD'?"),
        (HEAD + 'rules.nme = "LMS"', "'nme'. Did you mean 'name'?"),
        (HEAD + 'rules = {name = "LMS", stepsize = 1}', "'stepsize'. Did you mean 'step_size'?"),
        (HEAD + 'task.perod = 2\nrules.name = "LMS"', "'perod'. Did you mean 'period'?"),
        (HEAD + 'rules = {name = "LMS", step_size = []}', "step_size is an empty list"),
        (HEAD + 'rules = {name = "LMS", step_size = "big"}', "step_size must be a finite number"),
        (HEAD + 'rules = {name = "NStepTD"}', "NStepTD"),
        (HEAD + 'rules = {name = "LMS", label = ["a"]}', "label must be one line of text"),
        (HEAD + 'rules = {name = "LMS", label = "\\u001b"}', "label must be one line of text"),
        (HEAD + 'rules = {name = "LMS", features = 0}', "features must be one or more tables"),
        (HEAD + 'rules = ["LMS"]', "rules must be one or more tables"),
        (HEAD + 'rules.name = "LMS"\nfeatures.name = "TraceUnits"', "needs the key 'units'"),
        (HEAD + 'rules.name = "absent:Rule"', "Cannot load the rule"),
        (HEAD, "needs a [[rules]] table"),
        ('task = {file = "a.csv", taget = "y"}\nrules.name = "LMS"', "Did you mean 'target'?"),
        ('task = {file = "a.csv", target = "y"}\nrules.name = "LMS"', "a.csv"),
        ("steps = ", "not valid TOML"),
    ],
)
def test_a_wrong_spec_is_named_before_anything_is_written(sweep, capsys, text, message):
    assert sweep(text) == 2
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_table_is_never_overwritten_by_the_results(sweep, capsys):
    Path("out").mkdir()
    Path("out/runs.csv").write_text("x,y\n1,2\n3,4\n")
    assert sweep('task = {file = "out/runs.csv", target = "y"}\nrules.name = "LMS"') == 2
    assert "is also an input" in capsys.readouterr().err
    assert Path("out/runs.csv").read_text() == "x,y\n1,2\n3,4\n"
