import pickle
from dataclasses import replace

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from geodetect.errors import ModelError, UsageError
from geodetect.models.file import FORMAT_VERSION, MAX_BYTES, read_card, read_model, write_model
from geodetect.models.loading import TARGETS, bundled_path, load_detector


@pytest.fixture
def path(tmp_path):
    return tmp_path / "modèle 飞机.safetensors"


def test_a_model_reads_back_whole(path):
    model = read_model(bundled_path("aircraft"))
    write_model(path, model)
    copy = read_model(path)
    assert (copy.card, copy.graphs) == (model.card, model.graphs)
    assert all(np.array_equal(copy.weights[name], values) for name, values in model.weights.items())


def test_another_threshold_is_another_model(path):
    model = read_model(bundled_path("aircraft"))
    write_model(path, replace(model, card=replace(model.card, threshold=0.99)))
    assert read_card(path).identity != model.card.identity


def newer(path):
    with safe_open(bundled_path("aircraft"), "np") as stored:
        save_file({"x": np.zeros(1)}, path, {**stored.metadata(), "format_version": str(FORMAT_VERSION + 1)})


def flipped_bit(path):
    stored = bytearray(bundled_path("aircraft").read_bytes())
    stored[len(stored) // 2] ^= 1
    path.write_bytes(stored)


def oversized(path):
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: None, "no model file"),
        (lambda path: path.mkdir(), "no model file"),
        (lambda path: path.write_bytes(pickle.dumps({"weights": [1]})), "not a model file"),
        (lambda path: path.write_bytes(bundled_path("aircraft").read_bytes()[:-100]), "damaged"),
        (lambda path: save_file({"x": np.zeros(1)}, path), "not a geodetect model"),
        (newer, "newer geodetect"),
        (flipped_bit, "checksum"),
        (oversized, "1 GiB"),
    ],
)
def test_a_bad_model_gets_one_line_with_its_name_and_the_cause(path, spoil, cause):
    spoil(path)
    with pytest.raises(ModelError, match=cause) as raised:
        load_detector(None, path)
    assert path.name in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    "arguments", [(None, None), ("ships", None), ("tpp", bundled_path("aircraft")), ("tpp", None, "tpu")]
)
def test_wrong_usage(arguments):
    with pytest.raises(UsageError):
        load_detector(*arguments)


@pytest.mark.parametrize("target", TARGETS)
def test_bundled_cards_state_their_terms_and_report_only_parts_that_are_found_well(target):
    card = read_card(bundled_path(target))
    assert "non-commercial" in card.terms
    assert all(card.scores[kind]["ap50"] >= 0.6 for kind in card.part_labels)
    assert all(card.recipe.values())
