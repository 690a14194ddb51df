"""How a user's model is named, found, fingerprinted and stored."""

import linecache
import os
import signal
import subprocess
import sys
from importlib.metadata import EntryPoint

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import fetch_openml
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from torch import nn

from foxhunt.config import departures, load_config
from foxhunt.errors import InputError, ModelFailed
from foxhunt.models.own import naming, storing
from foxhunt.models.own.code import running
from foxhunt.models.own.finding import describe, make, search_space
from foxhunt.settings_text import as_toml
from tests.models import my_models
from tests.support import ROOT

MINE = "tests.models.my_models"
CELL = """
import functools, numpy as np, pandas as pd
SPAN, LIMITS, TABLE = 20, {"low": -1}, pd.DataFrame({"a": [1.0, 2.0]})
class Scale:
    factor = 2
    @property
    def value(self):
        return self.factor * 3
@functools.cache
def span():
    return SPAN + 1
def maker(shift):
    def rule(bars, power=1):
        each = [bars.change.ewm(span()).mean() for _ in range(len(TABLE))]
        return np.maximum(sum(each), LIMITS["low"]) ** power * Scale().value + shift
    return rule
rule = maker(0.5)
UNUSED = 7
"""


def in_a_notebook(cell):
    exec(cell, names := {"__name__": "__main__"})
    return describe(names["rule"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 20", "= 21"),
        ('"low": -1', '"low": -2'),
        ("1.0, 2.0", "1.0, 3.0"),
        ("factor = 2", "factor = 4"),
        ("* 3", "* 5"),
        ("SPAN + 1", "SPAN - 1"),
        ("power=1", "power=3"),
        ("np.maximum", "np.minimum"),
        ("maker(0.5)", "maker(0.25)"),
    ],
)
def test_an_edit_to_anything_that_a_rule_uses_changes_its_fingerprint(old, new):
    assert CELL.count(old) == 1
    assert in_a_notebook(CELL.replace(old, new))["fingerprint"] != in_a_notebook(CELL)["fingerprint"]


def test_comments_and_unrelated_code_do_not_change_it():
    assert in_a_notebook("# A comment.\n\n" + CELL.replace("UNUSED = 7", "UNUSED = 8")) == in_a_notebook(CELL)
    assert in_a_notebook(CELL)["source"] == ""


def test_an_edit_to_a_helper_module_changes_it(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    cells = ["import aid\ndef rule(bars): return aid.f(bars)", "def rule(bars):\n from aid import f\n return f(bars)"]
    found = []
    for sign in "+-":
        (tmp_path / "aid.py").write_text(f"def f(bars): return {sign}bars.change")
        found += [in_a_notebook(cell)["fingerprint"] for cell in cells]
        del sys.modules["aid"]
    assert len(set(found)) == 4


def test_parameters_change_it_and_random_weights_do_not():
    models = [Ridge(1.0), Ridge(2.0), nn.MultiheadAttention(8, 2), nn.MultiheadAttention(8, 4), nn.LSTM(3, 4)]
    assert len({describe(model)["fingerprint"] for model in [*models, Ridge(1.0), nn.LSTM(3, 4)]}) == len(models)


class Smooth(nn.Module):
    def __init__(self, decay=0.9):
        super().__init__()
        self.register_buffer("decay", torch.tensor(decay))


def test_a_buffer_changes_it_and_the_random_tensors_of_a_maker_do_not():
    usual, other = describe(Smooth()), describe(Smooth(0.5))
    assert (usual["source"], other["source"]) == (f"{__name__}:Smooth", "")  # The class alone does not make the other.
    assert describe(Smooth(0.4))["fingerprint"] != other["fingerprint"]

    def reservoir():
        return nn.RNN(3, 4).requires_grad_(False)

    assert describe(reservoir) == describe(reservoir)


def test_a_failure_in_a_notebooks_cell_quotes_its_line_and_a_request_to_stop_is_no_failure(monkeypatch):
    monkeypatch.setitem(linecache.cache, "/cells/7.py", (0, None, lines := ["x = 1\n", "y = x / 0\n"], "/cells/7.py"))
    with pytest.raises(ModelFailed, match=r"7\.py:2 \(`y = x / 0`\): ZeroDivisionError"), running(""):
        exec(compile("".join(lines), "/cells/7.py", "exec"), {"__name__": "__main__"})
    with pytest.raises(SystemExit), running(""):
        sys.exit(128 + signal.SIGTERM)


@pytest.mark.slow
def test_it_is_the_same_in_another_process_and_after_use():
    sources = [f"{MINE}:{name}" for name in ("linear", "classifier", "follower", "Recurrent", "dense")]
    config = load_config(settings={"models": sources})
    make(config.of_model("classifier")).fit(np.eye(4), [1, -1, 1, -1])
    make(config.of_model("dense"))
    code = f"from foxhunt.models.own.finding import describe; print([describe(each) for each in {sources}])"
    environment = os.environ | {"PYTHONHASHSEED": "5"}
    fresh = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT, env=environment)
    assert fresh.stdout.strip() == str([describe(each) for each in sources]), fresh.stderr


def test_every_way_to_name_a_model_gives_the_same_config(tmp_path, monkeypatch):
    entry = EntryPoint("linear", f"{MINE}:linear", naming.GROUP)
    monkeypatch.setattr(naming, "entry_points", lambda group: [entry] if group == entry.group else [])
    expected = load_config(settings={"models": f"TFT, {MINE}:linear", "linear.params.alpha": 3})
    assert (expected.models, make(expected.of_model("linear")).alpha) == (["linear", "tft"], 3)
    for models in ("tft,linear", f"tft,linear={MINE}:linear", ["tft", ("linear", my_models.linear)]):
        assert load_config(settings={"models": models, "linear.params.alpha": 3}) == expected
    (file := tmp_path / "again.toml").write_text(as_toml(departures(expected)))
    assert load_config(file=file) == expected
    assert load_config(file=file, settings={"models": "dqn"}) == load_config(settings={"models": "dqn"})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": "nowhere:model"}, "needs the module nowhere"),
        ({"models": f"{MINE}:absent"}, "There is no absent in .*my_models.py"),
        ({"models": "my_models.py:linear"}, "as MODULE:OBJECT"),
        ({"models": "os:abort"}, "module of Python itself"),
        ({"models": f"{MINE}:make_pipeline"}, "part of a library"),
        ({"models": f"{MINE}:follower", "follower.params.widow": 3}, r"no parameter widow\. It has window"),
        ({"models": f"{MINE}:np"}, "is not a model"),
        ({"models": [("ridge", Ridge())]}, "which is a built-in model"),
        ({"models": [("blend", Ridge())]}, "which is a setting"),
        ({"models": [("../up", Ridge())]}, "cannot be named"),
        ({"models": [("a", Ridge()), ("A", Ridge())]}, "Two models are named A"),
        ({"models": [Ridge()]}, "a dict of names and models"),
        ({"models": f"{MINE}:linear", "linear.alpha": 3}, r"linear\.params\.alpha"),
        ({"models": f"{MINE}:linear", "linear.horizon": 0}, r"Setting linear\.horizon = 0"),
    ],
)
def test_a_wrong_model_gets_a_message(settings, message):
    with pytest.raises(InputError, match=message):
        load_config(settings=settings)


def test_a_module_that_cannot_be_imported_is_named_with_its_line(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for name, text in {"typo": "x = 1\ndef f(:\n", "needy": "x = 1\nimport not_installed\n"}.items():
        (tmp_path / f"{name}.py").write_text(text)
        with pytest.raises(InputError, match=rf"{name}\.py:2: (Syntax|ModuleNotFound)Error"):
            load_config(settings={"models": f"{name}:f"})


def test_a_model_brings_its_own_search_space():
    config = load_config(settings={"models": f"{MINE}:Recurrent,{MINE}:classifier"})
    assert list(search_space(config.of_model("Recurrent"))) == ["learning_rate", "weight_decay", "params.width"]
    with pytest.raises(InputError, match="has nothing to tune"):
        search_space(config.of_model("classifier"))


@pytest.mark.parametrize("function", [eval, os.system, pd.read_pickle, np.load, fetch_openml])
def test_a_stored_estimator_that_names_a_dangerous_function_is_not_loaded(function):
    content = storing.dumps(make_pipeline(FunctionTransformer(function), Ridge()))
    with pytest.raises(InputError, match="does not load from a file"):
        storing.loads(content, "any-thing", "")
