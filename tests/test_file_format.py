import json

import pytest

from skysift.errors import FileFormatError
from skysift.file_format import FileFormat, read_json_or_empty

FORMAT_3 = FileFormat(
    "example",
    (
        lambda document: document | {"radius_deg": document["radius"]},
        lambda document: document | {"diameter_deg": 2 * document["radius_deg"]},
    ),
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "example.json"


@pytest.mark.parametrize(
    ("migration_count", "content"),
    [(0, {"radius": 2}), (1, {"radius_deg": 2}), (2, {"diameter_deg": 4})],
)
def test_every_earlier_format_is_migrated_in_order(path, migration_count, content):
    FileFormat("example", FORMAT_3.migrations[:migration_count]).write_json(path, content)
    assert json.loads(path.read_text())["format"] == migration_count + 1
    with FORMAT_3.read(path) as document:
        assert (document["format"], document["diameter_deg"]) == (3, 4)


def test_newer_format_is_refused(path):
    FORMAT_3.write_json(path, {})
    message = "has format 3, and this release reads up to 1: upgrade"
    with pytest.raises(FileFormatError, match=message), FileFormat("example").read(path):
        pass


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"diameter_deg": 4}',
        '{"format": 3}',
        '{"format": 0, "radius_deg": 2}',
        '{"format": "3", "diameter_deg": 4}',
        '{"format": 3, "program": "other", "diameter_deg": 4}',
    ],
)
def test_damaged_or_foreign_document_is_refused(path, text):
    path.write_text(text)
    message = "is damaged or is not a skysift example"
    with pytest.raises(FileFormatError, match=message), FORMAT_3.read(path) as document:
        print(document["diameter_deg"])


@pytest.mark.parametrize("content", [None, b"", b"[1]", b'{"a": ', b"\xff\xfe\x00"])
def test_missing_or_damaged_json_reads_as_empty(path, content):
    if content is not None:
        path.write_bytes(content)
    assert read_json_or_empty(path) == {}
