"""What only a whole process shows: imports, signals, the cache and the terminal."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from echolens import compile_cache as settings

NAMING_JAX = """import atexit, sys
atexit.register(lambda: 'jax' in sys.modules and print('JAX was imported', file=sys.stderr))"""
SIMULATION = "system: lorenz\ndata: {simulate: {samples: 50, integrator: euler}}"
SIGNAL_WHILE_WRITING = """import signal, echolens.report
echolens.report.render = lambda *_, **__: signal.raise_signal(signal.{})"""
SMALL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))"


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("arguments", ["--help", "list", "identify ring.csv"])
def test_these_start_without_jax(process, arguments):
    done = process(*arguments.split(), before=NAMING_JAX)
    assert (done.returncode, done.stderr) == (0, "")
    assert "failed to load" not in done.stdout


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [
        (SIGNAL_WHILE_WRITING.format("SIGINT"), 130, ""),
        (SIGNAL_WHILE_WRITING.format("SIGTERM"), 143, ""),
        (SMALL_DISK, 2, "Error: Cannot write out: File too large. Mend that, or choose another --out.\n"),
    ],
    ids=["Ctrl-C", "SIGTERM", "full disk"],
)
def test_a_failure_while_writing_leaves_the_earlier_result(command, process, fault, code, message):
    command("identify", "ring.csv", "--out", "out")
    before = contents()
    done = process("identify", "ring.csv", "--window", 0, 5, "--out", "out", "--force", before=fault)
    assert (done.returncode, done.stderr) == (code, message)
    assert contents() == before


@pytest.mark.parametrize(
    "moment",
    [
        "Path('driver.py').write_text('import signal; signal.raise_signal(2); print(1)'); import driver",
        "gc.callbacks.append(lambda phase, _: phase == 'stop' and signal.raise_signal(2)); gc.collect(); "
        "gc.callbacks.pop(); print(1)",
    ],
    ids=["during an import", "during a callback"],
)
def test_ctrl_c_at_an_awkward_moment_takes_effect_just_after(process, moment):
    imports = "import gc, signal, time, echolens.cli; from pathlib import Path"
    done = process(before=f"{imports}; echolens.cli.prepare_process(); {moment}; time.sleep(2)")
    assert (done.returncode, done.stdout, done.stderr) == (130, "1\n", "")


def test_compilations_are_cached_and_a_damaged_entry_is_replaced(process, environment):
    Path("a.yaml").write_text(SIMULATION)
    assert process("validate", "a.yaml").returncode == 0
    entries = list(Path(environment["XDG_CACHE_HOME"], "echolens", "jax").iterdir())
    assert entries
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:20])
    done = process("validate", "a.yaml")
    assert (done.returncode, done.stderr) == (0, "")
    assert all(entry.stat().st_size > 20 for entry in entries)


def test_the_cache_is_left_off_where_it_cannot_be_written(folder, monkeypatch):
    monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": str(folder / "ring.csv")})
    settings.cache_compilations()
    assert "JAX_COMPILATION_CACHE_DIR" not in os.environ


def test_the_cache_drops_its_oldest_entries(folder, monkeypatch):
    monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": str(folder)})
    monkeypatch.setattr(settings, "CACHE_BYTES", 25)
    (cache := folder / "echolens" / "jax").mkdir(parents=True)
    for age, name in enumerate("abc"):
        (cache / name).write_bytes(bytes(10))
        os.utime(cache / name, (1000 - age, 1000 - age))
    settings.cache_compilations()
    assert {entry.name for entry in cache.iterdir()} == {"a", "b"}


def test_a_name_in_any_script_under_an_ascii_locale(process):
    Path("odd.csv").write_text(Path("ring.csv").read_text().replace("t,y", "t,位移 µm"), "utf-8")
    done = process("identify", "odd.csv", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert (done.returncode, done.stderr) == (0, "")
    assert "位移 µm" in Path("odd-results/report.html").read_text("utf-8")


def test_a_terminal_shows_a_bar_and_the_results_stay_on_standard_output(environment):
    screen, terminal = pty.openpty()
    line = [sys.executable, "-m", "echolens", "identify", "ring.csv"]
    done = subprocess.run(line, stdout=subprocess.PIPE, stderr=terminal, env=environment | {"TERM": "xterm"})
    assert b"steps" in os.read(screen, 100_000)
    assert done.stdout.startswith(b"Read 400 rows")
    os.close(screen), os.close(terminal)


def test_a_linear_model_is_forecast_and_applied_without_jax(process):
    for line in "identify ring.csv --set steps=[identify,forecast] --out out", "apply out ring.csv":
        done = process(*line.split(), before=NAMING_JAX)
        assert (done.returncode, done.stderr) == (0, "")
    assert Path("out/forecast.csv").exists()
