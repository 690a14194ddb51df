from datetime import datetime

import pytest

from foxhunt import InputError
from foxhunt.cluster import admission, estimates
from foxhunt.cluster.compiled_pipelines import compiled
from foxhunt.cluster.daily import DailyForm
from foxhunt.cluster.estimates import estimate
from foxhunt.cluster.form import Form, data_lines
from foxhunt.cluster.submission import Cron, Request, Submission
from foxhunt.config import load_config
from foxhunt.gpu.catalog import gpu_type_named, gpu_types
from foxhunt.storage.workspace import Workspace
from tests.support import foxhunt

MOUNTS = "overlay / overlay rw\nnas:/x /shared nfs4 rw\n/dev/sda /shared/cache ext4 rw"
PORTFOLIO = {"data.symbols": "NQ,ES", "data.instruments": "s3://a/specs.csv", "data.fx": "s3://a/fx.csv"}


def submission(settings, gpu_type="auto"):
    return Submission.of(Request(data=["s3://a/b"], settings=settings, image="x:1"), gpu_type)


def config_in_the_pod(sent):
    fields = {name: value for name, value in sent.parameters.items() if name not in ("data", "gpu_type", "image")}
    return Form.from_fields(**fields).config()


def test_the_pod_reads_back_the_config_that_was_submitted():
    settings = {
        "trading.hours": "08:30-15:00",
        "dqn.hidden_dims": [8, 4],
        "tracking.experiment": 'Bob\'s "x" $y',
        "seeds": 2,
    }
    sent = submission(settings | {"gpu.device": "cuda"})
    assert config_in_the_pod(sent) == sent.config


def test_outside_data_and_a_blend_travel_in_the_overrides():
    settings = {"outside.cot.file": "s3://a/c o t.csv", "outside.cot.delay": "3d", "outside.nq.symbol": "NQ"}
    sent = submission(settings | {"blend": "dqn,ridge", "gpu.device": "cuda"})
    assert config_in_the_pod(sent) == sent.config
    assert (sent.config.outside["cot"].delay_seconds, sent.config.blend) == (3 * 86_400, ["dqn", "ridge"])


def test_a_portfolio_travels_in_fields_of_its_own():
    sent = submission(PORTFOLIO | {"folds.test_from": "1995-01-01", "portfolio.capital": 5e5, "gpu.device": "cuda"})
    fields = [sent.parameters[name] for name in ("symbols", "instruments", "fx", "test_from", "overrides")]
    assert fields == ["ES,NQ", "s3://a/specs.csv", "s3://a/fx.csv", "1995-01-01", "portfolio.capital=500000.0"]
    assert config_in_the_pod(sent) == sent.config


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"to": "slurm"}, "--to takes kfp or argo"),
        ({"to": "argo", "pipeline": "qualify"}, "no pipeline qualify for argo"),
        ({"to": "argo", "flags": ["kfp_version"]}, "--kfp-version does nothing"),
        ({"kfp_version": "latest"}, "write it like 2.17"),
        ({"kfp_version": "2.14.6"}, "need KFP 2.15 or newer"),
        ({"flags": ["holding"]}, "--holding does nothing"),
        ({"pipeline": "daily"}, "Name the model with --model"),
        ({"pipeline": "daily", "daily": {"model": "m", "as_of": "tomorrow"}}, "YYYY-MM-DD"),
        ({"pipeline": "daily", "flags": ["timezone", "set"]}, "--set does nothing"),
        ({"pipeline": "daily", "daily": {"model": "m", "holding": "s3://k:secret@a/b"}}, "with a password"),
        ({"pipeline": "daily", "daily": {"model": "m", "record": "$(AWS_REGION)"}}, "record holds"),
        ({"settings": {"data.symbol": "$(AWS_SECRET_ACCESS_KEY)"}}, "Kubernetes would expand"),
        ({"data": ["s3://a/$$b"]}, "Kubernetes would expand"),
        ({"to": "argo", "flags": ["host"]}, "--host does nothing in the walk-forward pipeline on argo"),
        ({"flags": ["trials"]}, "--trials does nothing"),
        ({"pipeline": "tune", "flags": ["seeds"]}, "--seeds does nothing"),
        ({"pipeline": "nightly", "flags": ["models"]}, "--models does nothing"),
        ({"pipeline": "qualify", "flags": ["models", "date_order"]}, "--date-order does nothing"),
        ({"pipeline": "nightly"}, "makes its own data"),
        ({"pipeline": "tune"}, "one model at a time"),
        ({"pipeline": "nightly", "flags": ["symbols"]}, "--symbols does nothing"),
        ({"markets": 3}, "how many instruments --symbols all stands for"),
        ({"data": []}, "No data was given"),
        ({"image": None}, "Name the image"),
        ({"image": "a b"}, "not the name of an image"),
    ],
)
def test_a_request_that_cannot_work_is_refused(asked, message):
    with pytest.raises(InputError, match=message):
        Submission.of(Request(**{"data": ["s3://a/b"], "image": "x:1"} | asked))


def test_auto_takes_the_cheapest_gpu_that_fits_among_the_clusters_pools(monkeypatch, ready_store):
    wide = {"tft.batch_size": 8192, "tft.run_length": 8192, "tft.hidden_dim": 512, "gpu.checkpointing": False}
    cheap = {"cards.t4.gib": 16, "cards.t4.price": 0.1}
    assert [estimate(submission(s))["card"]["name"] for s in ({}, cheap)] == ["a5000", "t4"]
    with pytest.raises(InputError, match="does not fit on t4"):
        estimate(submission(wide | cheap, "t4"))
    # The cheapest is too small for these networks. The next has room for anything, and the rest cost more.
    roomy = {"cards.roomy.gib": 1000, "cards.roomy.price": 0.11}
    assert estimate(submission(wide | cheap | roomy))["card"]["name"] == "roomy"
    monkeypatch.setenv(estimates.POOLS, '{"h100": {"pool": "big"}, "a6000": {"pool": "small"}}')
    assert admission.admit(load_config(), Workspace.at(), [], "auto") == {"pool": "small"}
    with pytest.raises(InputError, match="no GPU type l40s in this cluster"):
        admission.admit(load_config(), Workspace.at(), [], "l40s")


def test_the_estimate_follows_the_work_and_the_price():
    one, shared = (estimate(submission({"seeds": 4, "shards": n}, "h100")) for n in (1, 5))
    assert one["cost"] == pytest.approx(one["gpu_minutes"] / 60 * 3.29)
    assert shared["minutes"] < one["minutes"] < one["gpu_minutes"] < shared["gpu_minutes"]
    assert [pod["count"] for pod in shared["pods"] if pod["gpu"]] == [10]


def test_the_estimate_is_near_the_measured_runs_and_counts_compiling_only_where_it_happens():
    cases = [{}, {"data.symbols": "all", "folds.test_from": "1995-01-01"}, {"gpu.compile": True}]
    year, basket, compiling = (estimate(submission(each, "h100"))["gpu_minutes"] * 60 for each in cases)
    assert (year, basket) == pytest.approx((24, 40), rel=0.15)  # The ES year, and the basket with 8 seeds.
    assert compiling > year + 30


def test_the_estimate_knows_the_instruments_the_bar_length_and_its_automatic_settings():
    named, every = estimate(submission(PORTFOLIO)), estimate(submission({"data.symbols": "all"}))
    assert [(each["instruments"], each["bar"], each["bars"]) for each in (named, every)] == [
        (2, "1d", 7830),
        (40, "1d", 7830),
    ]
    assert named["gpu_minutes"] == every["gpu_minutes"]  # On daily bars an epoch samples a fixed number of them.
    on_minutes = submission({"data.symbols": "all", "data.bar": "1m", "models": "tft"}, "h100")
    two, four, six = (estimate(on_minutes, instruments=count)["gpu_minutes"] for count in (2, 4, 6))
    assert six - four == pytest.approx(four - two)
    assert four > two
    daily = estimates.Workload.of(load_config(settings=PORTFOLIO))
    assert (daily.config.features.set, {fold.train.start for fold in daily.folds}) == ("slow", {0})
    minutes = estimates.Workload.of(load_config(settings=PORTFOLIO | {"data.bar": "1m"}), bars=120 * 1380)
    assert minutes.training_bars() == [2 * 60 * 1380] * 5  # Five folds at 6:1:1 make twelve units of ten sessions.


@pytest.mark.parametrize("test_from", [None, "1975-01-01", "2024-06-01", "2100-01-01"])
@pytest.mark.parametrize("bar", ["1m", "1h", "1d"])
@pytest.mark.parametrize(
    "folds", [{}, {"count": 20}, {"embargo": 10}, {"train": "10Y", "validation": "1Y", "test": "1W"}], ids=str
)
def test_the_data_that_admission_assumes_never_makes_it_refuse_the_folds(folds, bar, test_from):
    config = load_config(settings={"folds": folds | {"test_from": test_from}, "data.bar": bar})
    assert min(estimates.Workload.of(config).training_bars()) > 0


def test_a_dry_run_says_what_its_kfp_lacks_and_why_it_has_no_estimate():
    done = foxhunt("submit", "s3://a/b", "--models=trees", "--kfp-version=2.15", "--dry-run")
    assert ("cannot be estimated for these models" in done.stdout, "KFP 2.15 cannot" in done.stderr) == (True, True)


def test_a_gpu_is_known_by_the_drivers_name_for_it():
    names = ["NVIDIA RTX A5000", "NVIDIA A100-SXM4-80GB", "NVIDIA GeForce RTX 3050 Ti Laptop GPU", "NVIDIA RTX A1000"]
    found = [gpu_type_named(name, gpu_types({})) for name in names]
    assert [card and card.name for card in found] == ["a5000", "a100", "rtx3050ti", None]


@pytest.mark.parametrize(
    ("workspace", "data", "mlflow", "message"),
    [
        ("/tmp/w", "s3://a/b", "http://m", "The workspace, /tmp/w, is local"),
        ("/shared/w", "/shared/cache/x", "http://m", "The data, /shared/cache/x, is local"),
        ("s3://a/w", "/shared/x", "sqlite:////shared/m.db", "MLflow's store would be local"),
    ],
)
def test_storage_that_is_local_to_a_pod_is_refused(workspace, data, mlflow, message, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow)
    with pytest.raises(InputError, match=message):
        admission.require_shared(load_config(), Workspace.at(workspace), [data], MOUNTS)


@pytest.mark.parametrize(("setting", "words"), [("data.instruments", "contract specs"), ("data.fx", "exchange rates")])
def test_a_portfolios_tables_are_checked_like_its_data(setting, words):
    def require_shared(file):
        config = load_config(settings={setting: file, "tracking.enabled": False})
        admission.require_shared(config, Workspace.at("/shared/w"), ["/shared/x"], MOUNTS)

    require_shared("/shared/table.csv")
    with pytest.raises(InputError, match=f"The table of {words}, /tmp/table.csv, is local"):
        require_shared("/tmp/table.csv")
    with pytest.raises(InputError, match=r"^s3://a/b was given with a password"):
        submission({setting: "s3://key:secret@a/b"})
    with pytest.raises(InputError, match=r"^s3://a/b was given with a password"):
        Form(overrides=f"{setting}=s3://key:secret@a/b").config()


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("s3://a/b,gs://c/d, /mnt/e ,/mnt/f", ["s3://a/b", "gs://c/d", "/mnt/e", "/mnt/f"]),
        ("s3://a/b,c.csv s3://a/d e.csv\ndata", ["s3://a/b,c.csv", "s3://a/d e.csv", "data"]),
        ("s3://a/b.csvs3://a/c.csv", ["s3://a/b.csv", "s3://a/c.csv"]),  # A field of one line drops a pasted newline.
    ],
)
def test_one_line_holds_several_inputs(text, inputs):
    assert data_lines(text) == inputs


def test_the_daily_pod_reads_back_how_to_read_the_data():
    settings = {"data.symbols": "A,B", "data.timezone": "Asia/Tokyo", "outside.cot.file": "s3://a/c o t.csv"}
    sent = Submission.of(Request("daily", ["s3://a/b"], settings=settings, daily={"model": "m"}, to="argo"))
    expected = {"symbols": "A,B", "timezone": "Asia/Tokyo", "outside": ["cot=s3://a/c o t.csv"]}
    assert DailyForm(**sent.parameters).reading() == expected
    with pytest.raises(InputError, match=r"portfolio\.capital cannot be changed"):
        DailyForm("m", "s3://a/b", overrides="portfolio.capital=5").reading()


def test_cron_gives_its_next_times():
    times = [datetime.fromisoformat(time) for time in Cron.of("30 2 * * mon").next_times()]
    assert {(time.weekday(), time.hour, time.minute) for time in times} == {(0, 2, 30)}


@pytest.mark.parametrize("text", ["0 0 2 * * *", "@daily", "0 25 * * *", "0 0 30 2 *", "0 0 L * *"])
def test_a_cron_that_the_controllers_cannot_keep_is_refused(text):
    with pytest.raises(InputError, match="five fields"):
        Cron.of(text)


def test_secrets_and_templates_do_not_become_parameters():
    for uri in ("s3://key:sec/ret@a/b", "s3://a/b?secret_key=x"):
        with pytest.raises(InputError, match="s3://a/b was given with a password"):
            data_lines(uri)
    assert data_lines("s3://a/@ES.csv") == ["s3://a/@ES.csv"]
    with pytest.raises(InputError, match="template"):
        submission({"tracking.experiment": "{{workflow.name}}"})
    assert "defaultValue: 'my.example.com/f:2'" in compiled("tune", "my.example.com/f:2")
