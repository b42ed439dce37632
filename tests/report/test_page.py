"""Reports as a user gets them, opened in a real browser."""

import csv
import dataclasses
import json
import shutil

import numpy as np
import pytest

import echolens
from echolens.report import ReportSection, render

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
OSCILLATOR = {
    "system": {"name": "damped_oscillator", "parameters": {"stiffness": {"guess": 1.2}}},
    "data": {"simulate": {"samples": 1000, "dt": 0.05, "snr_db": 25}, "measured": ["x"]},
}
REPORTS = {
    "every step": (
        {
            "steps": [
                {"denoise": {}},
                {"reconstruct": {"reservoir": {"units": 30}}},
                {"identify": {}},
                {"forecast": {"horizon": 9}},
            ]
        },
        {
            "Signals",
            "Width curve",
            "States",
            "Zoom",
            "Phase portrait",
            "Residuals",
            "Parameters",
            "Observer",
            "Fit",
            "Order and poles",
            "Spectrum",
            "Forecast",
        },
    ),
    "pruning": ({"steps": [{"identify": {"rule": "threshold"}}]}, {"Fit", "Network"}),
    "sweep": (
        {"steps": [{"denoise": {}}], "sweep": {"data.simulate.snr_db": [10, 20, 30], "data.simulate.dt": [0.02, 0.05]}},
        {"Figures"},
    ),
}
# The size on screen of the largest thing drawn in each figure.
EXTENTS = """figures => figures.map(figure => Math.max(0, ...[...figure.querySelectorAll("path, td")].map(
    part => part.getBoundingClientRect()).map(box => Math.max(box.width, box.height))))"""


@pytest.fixture(scope="module")
def browse():
    """Open a file, and fail if it logs an error, asks for anything or runs a dialogue."""
    if CHROMIUM is None:
        pytest.skip("chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)

        def visit(path):
            page, faults, requests = browser.new_page(offline=True), [], []
            for event in "console", "pageerror", "dialog":
                page.on(event, lambda fault: faults.append(fault))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.as_uri())
            assert (faults, requests) == ([], [path.as_uri()])
            return page

        yield visit


def page_of(verdict="ok", warnings=(), **results):
    return render("run", verdict, warnings, [], [ReportSection.of(*pair) for pair in results.items()], {})


@pytest.mark.parametrize("kind", REPORTS)
def test_every_figure_is_drawn_offline_and_without_errors(browse, tmp_path, kind):
    experiment, titles = REPORTS[kind]
    outcome = echolens.run(OSCILLATOR | experiment, out=tmp_path / "out")
    page = browse(tmp_path / "out" / "report.html")
    assert outcome.verdict in page.locator("main > :first-child").inner_text()
    assert titles <= set(page.locator("h3").all_inner_texts())
    assert min(page.locator("figure").evaluate_all(EXTENTS)) > 10
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert len(outcome.plot().axes) >= 1


def test_a_name_stays_text_in_the_page_the_tables_and_the_plot(browse, tmp_path):
    names = ["<script>alert(1)</script>", "=1+1", '"><img src=x> $\\nonsense{$']
    t = np.arange(200) / 20
    signals = np.sin(2 * t + np.arange(3)[:, None]) + 0.05 * np.random.default_rng(0).normal(size=(3, 200))
    with (tmp_path / "run.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["t", *names], *zip(t, *signals, strict=True)])
    data = {"file": str(tmp_path / "run.csv"), "measured": names}
    outcome = echolens.run({"data": data, "steps": [{"denoise": {}}, {"identify": {}}]}, out=tmp_path / "out")
    page = browse(tmp_path / "out" / "report.html")
    assert set(names) <= set(page.locator("figcaption b").all_inner_texts())
    assert page.locator("script, img").count() == 0
    with (tmp_path / "out" / "denoised.csv").open() as file:
        assert next(csv.reader(file)) == ["t", names[0], "'=1+1", names[2]]
    assert list(json.loads((tmp_path / "out" / "result.json").read_text())["denoise"]["width"]) == names
    assert outcome["denoise"].plot()._repr_png_().startswith(b"\x89PNG")


def test_a_bad_verdict_and_its_warnings_come_first():
    body = page_of("poor_fit", ["The sensor x disagrees."]).partition("<body>")[2]
    assert body.index("Do not rely") < body.index("The sensor x disagrees.") < body.index("<section>")


def test_a_million_samples_of_many_signals_give_a_small_page():
    noise = np.random.default_rng(0).normal(size=1_000_000)
    recording = echolens.Recording(np.arange(len(noise)), {f"y{n}": noise for n in range(16)})
    smooth = echolens.Denoised(
        recording=recording,
        signals=dict.fromkeys(recording.measured, noise / 2),
        width=dict.fromkeys(recording.measured, 1.0),
    )
    page = page_of(denoise=smooth)
    assert "These are 8 of 16" in page
    assert len(page.encode()) < 1_000_000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.nan, np.inf, 0.0, 1e308, 1e-320])
def test_a_failed_fit_still_has_a_page(value):
    t = np.arange(100.0)
    model = echolens.identify(echolens.Recording(t, {"y": np.sin(t / 3) + 0.01 * np.cos(t**2)}))
    failed = {"y": value * np.sign(np.sin(t) - 2)}
    runs = (dataclasses.replace(model.runs[0], simulated=failed, predicted=failed),)
    page = page_of(identify=dataclasses.replace(model, runs=runs))
    assert "<path" in page
    assert "nan" not in page


def test_the_banner_of_an_ok_result_owns_up_to_large_errors():
    page = render("run", "ok", [], [], [], {"fit.rmse.z": 9.0, "fit.nrmse.z": 2.0, "fit.nrmse.x": 0.01})
    banner = page.partition("<body>")[2].partition("</header>")[0]
    assert "can be used" not in banner
    assert "fit.nrmse.z" in banner
    assert "fit.nrmse.x" not in banner
