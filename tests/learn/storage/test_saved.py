"""Saved models: round trips, old files, and damaged ones."""

import io
import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from saved.toy import FOLDER, TUNED, kinds, sentences, tagger

import ccm

DATA = {"word": ["ada", "king", "saw", "the", "king"]}
TAGS = ["B", "I", "O", "O", "O"]


@pytest.mark.parametrize("kind", kinds())
def test_a_loaded_model_answers_as_it_did(kind, tmp_path):
    text, options = kinds()[kind]
    trained = ccm.parse(text).fit(sentences(40), **options)
    trained.save(tmp_path / "m.ccmz")
    assert ccm.load(tmp_path / "m.ccmz").solve(DATA) == trained.solve(DATA)
    assert pickle.loads(pickle.dumps(trained)).solve(DATA) == trained.solve(DATA)


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
@pytest.mark.parametrize("kind", kinds())
def test_files_of_the_first_version_still_load(kind):
    assert ccm.load(FOLDER / f"{kind}-1.ccmz").solve(DATA)["tag"] == TAGS


def test_only_tuned_inputs_need_the_second_version(tmp_path):
    def version(model):
        model.save(tmp_path / "m.ccmz")
        with zipfile.ZipFile(tmp_path / "m.ccmz") as archive:
            return json.loads(archive.read("model.json"))["version"]

    tuned = ccm.load(FOLDER / "tuned-2.ccmz")
    assert tuned.solve(DATA)["tag"] == ["B"] * 5
    assert version(tuned) == 2
    assert version(ccm.load(FOLDER / "weights-1.ccmz").extend(TUNED)) == 1


def test_a_feature_that_min_count_empties_is_saved(tmp_path):
    trained = ccm.parse(tagger("logistic(min_count = 1000)")).fit(sentences(10))
    trained.save(tmp_path / "m.ccmz")
    assert ccm.load(tmp_path / "m.ccmz").solve(DATA) == trained.solve(DATA)


def test_a_linear_model_solves_without_scikit_learn():
    script = (
        f"import ccm, sys; ccm.load(sys.argv[1]).solve({DATA}); print('sklearn' in sys.modules)"
    )
    command = [sys.executable, "-c", script, FOLDER / "linear-1.ccmz"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "False\n"


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["model.json"])
    change(manifest, members)
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return target


def test_imports_come_from_the_file_alone(tmp_path):
    (tmp_path / "base.ccm").write_text("var x: bool maximize x")
    (tmp_path / "m.ccm").write_text('import "base.ccm"')
    ccm.load(tmp_path / "m.ccm").save(tmp_path / "m.ccmz")
    (tmp_path / "base.ccm").write_text("var x: bool maximize -x")
    assert ccm.load(tmp_path / "m.ccmz").solve()["x"] is True
    bare = rewritten(tmp_path / "m.ccmz", tmp_path / "n.ccmz", lambda m, _: m["imports"].clear())
    with pytest.raises(ccm.ModelError, match="lacks its import"):
        ccm.load(bare)


def part(manifest):
    return manifest["trained"]["tables"]["emit"]["parts"][0]


def with_weights(array):
    def change(manifest, members):
        np.save(buffer := io.BytesIO(), array)
        members[part(manifest)["classifiers"][0]["weights"]] = buffer.getvalue()

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, _: m.update(version=3), "format version 3.*upgrade ccm"),
        (lambda m, _: m.pop("sources"), "damaged: it lacks 'sources'"),
        (lambda m, _: part(m)["classifiers"][0].update(kind="forest"), "'forest'.*upgrade ccm"),
        (lambda m, _: part(m)["categories"].update({"0": 10**9}), "do not fit their keys"),
        (lambda m, _: m["trained"]["tables"]["emit"]["axes"][0].pop(), "`emit` does not fit"),
        (lambda m, _: m["trained"]["penalties"].update(short=float("nan")), "no learned penalty"),
        (with_weights(np.zeros((2, 3))), "damaged"),
        (with_weights(np.full((2, 3), np.nan)), "not finite"),
        (with_weights(np.array([[None]])), "wrong shape"),
    ],
)
def test_a_damaged_file_is_refused(change, message, tmp_path):
    with pytest.raises(ccm.ModelError, match=message):
        ccm.load(rewritten(FOLDER / "linear-1.ccmz", tmp_path / "m.ccmz", change))


def test_a_truncated_file_is_refused(tmp_path):
    content = (FOLDER / "linear-1.ccmz").read_bytes()
    for length in (0, 100, len(content) - 5):
        (tmp_path / "m.ccmz").write_bytes(content[:length])
        with pytest.raises(ccm.ModelError, match="cut short"):
            ccm.load(tmp_path / "m.ccmz")


def test_the_unpacked_size_is_limited():
    with pytest.raises(ccm.LimitError, match="unpacks to more than 800 bytes"):
        ccm.load(FOLDER / "linear-1.ccmz", limits=ccm.Limits(max_cells=10))


def test_a_failed_save_leaves_the_old_file(tmp_path):
    from sklearn.naive_bayes import BernoulliNB

    class Own(BernoulliNB):
        pass

    (tmp_path / "m.ccmz").write_text("old")
    trained = ccm.parse(tagger()).fit(sentences(9), learners={"emit": Own()})
    with pytest.raises(ccm.ModelError, match="cannot be saved"):
        trained.save(tmp_path / "m.ccmz")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(ccm.ModelError, match=r"must end in `\.ccmz`"):
        trained.save(tmp_path / "m.zip")
