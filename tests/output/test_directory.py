"""The directory policy is the same for every kind of result."""

import numpy as np
import pytest

from skysift.errors import OutputConflictError
from skysift.output.directory import (
    LAYOUTS,
    SEARCH_LAYOUT,
    STUDY_LAYOUT,
    TRAINING_LAYOUT,
    list_files,
)

parametrize_layouts = pytest.mark.parametrize("layout", LAYOUTS, ids=lambda x: x.index_file)


def save_files(layout, directory, names, overwrite=False):
    with layout.stage(directory, overwrite, {"value": np.nan}) as staging_directory:
        for name in [layout.report_file, *names]:
            (staging_directory / name).write_text(name)


@parametrize_layouts
def test_overwrite_is_required_and_removes_only_indexed_files(layout, tmp_path):
    (tmp_path / "user.txt").touch()
    save_files(layout, tmp_path, ["old.txt"])
    with pytest.raises(OutputConflictError, match="overwrite=True"):
        layout.check(tmp_path, overwrite=False)
    with pytest.raises(OutputConflictError, match="overwrite=True"):
        save_files(layout, tmp_path, ["new.txt"])
    save_files(layout, tmp_path, ["new.txt"], overwrite=True)
    names = sorted([layout.report_file, "new.txt"])
    assert list_files(tmp_path) == sorted([*names, layout.index_file, "user.txt"])
    with layout.read_index(tmp_path) as index:
        assert index == {"format": 1, "program": "skysift", "value": None, "files": names}


@parametrize_layouts
def test_file_is_refused_as_output_directory(layout, tmp_path):
    (path := tmp_path / "out").touch()
    with pytest.raises(OutputConflictError, match="is a file"):
        layout.check(path, overwrite=True)
    with pytest.raises(OutputConflictError, match="is a file"):
        save_files(layout, path, [], overwrite=True)


@pytest.mark.parametrize("layouts", [(SEARCH_LAYOUT, STUDY_LAYOUT), (STUDY_LAYOUT, SEARCH_LAYOUT)])
def test_result_never_replaces_the_report_of_another_kind(layouts, tmp_path):
    stored_layout, new_layout = layouts
    save_files(stored_layout, tmp_path, [])
    with pytest.raises(OutputConflictError, match=stored_layout.file_format.description):
        save_files(new_layout, tmp_path, [], overwrite=True)
    save_files(TRAINING_LAYOUT, tmp_path, [])
    assert len(list_files(tmp_path)) == 4


def test_search_patterns_match_every_saved_file(result_directory, tmp_path):
    for name in set(list_files(result_directory)) - {"multiscale.fits"}:
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.touch()
        with pytest.raises(OutputConflictError, match="exists"):
            SEARCH_LAYOUT.check(tmp_path, overwrite=False)
        path.unlink()
