import base64
import re
from dataclasses import replace
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
from fontTools.ttLib import TTFont

import nexting as nx
from nexting import tasks
from nexting.experiments import plots
from nexting.reports.saving import rendered

TASK, SIZE = tasks.SignFlips(), {"steps": 500, "seeds": 4, "points": 10}
RULES = {
    "LMS": nx.grid(nx.LMS, step_size=[0.01, 0.03]),
    "<b>$α$": nx.grid(nx.IDBD, step_size=[0.01, 0.02], meta_step_size=[0.001, 0.01]),
    "K1": nx.K1(),
}


@pytest.fixture(scope="module")
def results():
    return nx.sweep(TASK, RULES, **SIZE | {"seeds": 20}, watch=[0])


def test_methods_are_overlaid_in_a_panel_for_each_setting(results):
    figure = plots.sensitivity(results)
    assert [axes.get_xlabel() for axes in figure.axes] == ["step_size", "meta_step_size"]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == list(RULES)
    lms, idbd, k1 = figure.axes[0].lines
    means, theta = results.losses.mean(axis=1), results.winners[1] % 2
    np.testing.assert_allclose(lms.get_xydata(), [[0.01, means[0]], [0.03, means[1]]])
    np.testing.assert_allclose(idbd.get_ydata(), means[[2 + theta, 4 + theta]])
    assert (list(k1.get_ydata()), k1.get_linestyle()) == ([means[6]] * 2, "--")
    colors = [[line.get_color() for line in axes.lines] for axes in figure.axes]
    assert (
        colors == [[line.get_color() for line in plots.learning_curves(results).axes[0].lines]] * 2
    )


def test_an_inner_rules_step_size_shares_the_panel_of_the_others():
    inner = nx.grid(nx.LMS, step_size=[0.1, 0.2])
    rules = nx.grid(nx.NStepTD, rule=inner), nx.grid(nx.TD, step_size=[0.1, 0.3])
    (axes,) = plots.sensitivity(nx.sweep(tasks.BoyanChain(), rules, **SIZE)).axes
    assert [list(line.get_xdata()) for line in axes.lines] == [[0.1, 0.2], [0.1, 0.3]]


@pytest.mark.parametrize("spread", [0, 0.3, 3, 30])
@pytest.mark.parametrize(
    "draw", [plots.learning_curves, plots.sensitivity, plots.step_size_histories]
)
def test_bands_stay_on_their_axes(results, draw, spread):
    luck = np.exp(spread * np.random.default_rng(0).standard_normal(results.records.shape))
    for axes in draw(replace(results, records=results.records * luck)).axes:
        bottom, top = axes.get_ylim()
        heights = np.concatenate(
            [p.vertices[:, 1] for c in axes.collections for p in c.get_paths()]
        )
        assert 0 <= bottom <= heights.min() <= heights.max() <= top
        assert spread or heights.max() < top


def test_figures_mark_a_diverged_method_without_hiding_the_others():
    rules = {"sound": nx.LMS(0.03), "wild": nx.grid(nx.LMS, step_size=[5.0, 6.0])}
    results = nx.sweep(TASK, rules, **SIZE)
    assert plots.learning_curves(results).axes[0].get_ylim()[1] < 20
    (axes,) = plots.sensitivity(results).axes
    assert axes.get_title("left") == "× a run diverged"
    assert (axes.lines[-1].get_marker(), list(axes.lines[-1].get_xdata())) == ("x", [5, 6])


def test_tasks_that_differ_in_one_setting_lie_along_its_axis():
    suite = nx.sweep(nx.grid(tasks.SignFlips, period=[200, 20]), nx.K1(), **SIZE)
    (axes,) = plots.by_task(suite).axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("period", "Mean squared error")
    np.testing.assert_allclose(axes.lines[0].get_ydata(), suite.losses.mean(axis=(1, 2))[::-1])
    (axes,) = plots.by_task(nx.sweep([TASK, tasks.AbruptChange()], nx.K1(), **SIZE)).axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["SignFlips", "AbruptChange"]


def test_pdf_and_svg_hold_their_text_in_truetype_fonts(results):
    pdf, svg = (rendered(plots.sensitivity(results), suffix) for suffix in ("pdf", "svg"))
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    texts = [each.text for each in ElementTree.fromstring(svg).findall(".//{*}text")]
    assert "<b>$α$" in texts
    (font,) = re.findall(rb"data:font/ttf;base64,([^)]*)", svg)
    embedded = TTFont(BytesIO(base64.b64decode(font)))
    assert "glyf" in embedded
    assert set(map(ord, "".join(texts))) <= embedded.getBestCmap().keys()
    assert svg == rendered(plots.sensitivity(results), "svg")


def test_a_notebook_shows_results_as_a_table_and_figures_at_once(results):
    page = ElementTree.fromstring(results._repr_html_())
    rows = [[cell.text for cell in row] for row in page.iter("tr")]
    assert rows[0][:3] == ["setting", "best", "loss"]
    assert [row[1] for row in rows[1:]] == results.best()["best"].to_list()
    assert plots.heat_maps(results)._repr_png_()[0].startswith(b"\x89PNG")
    suite = nx.sweep([TASK, tasks.AbruptChange()], nx.K1(), **SIZE)
    assert suite._repr_html_().count("<table>") == 2
