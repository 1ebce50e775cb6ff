"""`bimloc paper` and `bimloc bench`, cut down to seconds; and the guards of the demo and the trials."""

import json
from dataclasses import replace

import numpy as np
import pytest
from torch import nn

from bimloc_ros.console import untracked
from bimloc_ros.errors import BimlocError
from bimloc_training.bench import stages
from bimloc_training.demo.run import run_demo
from bimloc_training.demo.sample_walk import walk
from bimloc_training.paper import experiments, features
from bimloc_training.paper.regressor import Regressor, measure
from bimloc_training.records import records
from bimloc_training.render.dataset import find_dataset
from bimloc_training.render.random_building import random_building
from bimloc_training.simulation.walks import random_walk
from bimloc_training.structure import trials
from tiny_site import CAMERA, ROUTE, as_photo_set


def test_the_papers_head_learns_and_its_samples_scatter(tmp_path):
    rng, truths = np.random.default_rng(0), walk(40)
    maps = truths.reshape(40, 16) @ rng.normal(size=(16, 32))
    fields = {"pose": truths, "points": np.zeros(40), "in_site": np.ones(40, bool)}
    views = records({"input": np.tile(maps[..., None, None], (7, 7)), **fields})
    regressor = Regressor(views, CAMERA, 120, 200, tmp_path)
    sampled = measure(regressor.samples(views), truths, with_uncertainty=True)
    assert sampled["median_m"] < 1 and -1 < sampled["r_each_other"] < 1
    assert measure(regressor.nearest_neighbours(views), truths)["median_m"] == 0


def test_the_papers_tables_are_filled_and_a_second_run_redoes_nothing(rendered, tmp_path, monkeypatch):
    trunks = {kind: nn.Conv2d(channels, 8, 32, 32) for kind, channels in (("gradmag", 1), ("colour", 3))}
    monkeypatch.setattr(features, "_trunk", lambda kind, _: trunks[kind])
    for name, value in {"_STYLES": ("edges",), "_BETAS": (120, 500), "_SAMPLE_COUNTS": (1, 5), "_BLOCK": 5}.items():
        monkeypatch.setattr(experiments, name, value)
    photos, out = as_photo_set(find_dataset(rendered, None), 10, tmp_path), tmp_path / "out"

    def run():
        tables = experiments.run_experiments(rendered, out, ROUTE, photos, None, 20, 2, None, untracked)
        return tables, {path: path.stat().st_mtime_ns for path in (out / "styles").rglob("*.[ns][pa]*")}

    tables, files = run()
    assert tables == json.loads((out / "results.json").read_text(encoding="utf-8"))
    assert {"five crops", "trained on photos", "nearest render"} < set(tables["baselines"])
    assert tables["β, for gradmag"]["120"] != tables["β, for gradmag"]["500"]
    assert all(row["median_m"] > 0 for table in tables.values() for row in table.values())
    assert len(files) > 5 and run() == (tables, files)


def test_the_benchmark_times_every_interface(monkeypatch):
    monkeypatch.setattr(stages, "_CAMERAS", stages._CAMERAS[:1])
    monkeypatch.setattr(stages, "_FRAMES", 2)
    monkeypatch.setattr(stages, "time_training", lambda *_: {})
    row = stages.time_stages([100], "auto")["by_area"]["100 m²"]
    assert 80 < row["floor_m2"] < 120
    assert all(row[name] > 0 for name in ("build_s", "fused_480p_ms", "bag_480p_mb", "node_first_answer_480p_s"))
    assert row["node_adds_480p_ms"] > row["of_that_sending_480p_ms"] > 0


@pytest.mark.parametrize("run", [lambda out: run_demo(out, False, untracked), lambda out: trials.walks(out, out)])
def test_a_folder_of_the_users_is_not_written_over(tmp_path, run):
    (tmp_path / "poses.csv").write_text("mine")
    with pytest.raises(BimlocError, match="holds something else"):
        run(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_walk_in_a_cupboard_is_refused():
    building = random_building(rng := np.random.default_rng(0))
    with pytest.raises(BimlocError, match="no room for a walk"):
        random_walk(replace(building, places=building.places[:4]), 10, rng)
