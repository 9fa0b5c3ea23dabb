"""Nothing in a model file is lost in silence, and nothing of the state is left out of one."""

import pytest

from streamadj.compiled import boxed, saved_fields
from streamadj.engine import Engine, model_file
from streamadj.engine.loop.message import Message
from streamadj.engine.loop.state import Counters, Model
from streamadj.engine.model_file import migrations, names
from streamadj.errors import StreamadjError
from streamadj.status import Counts
from tests.engine.stored_model import FOLDER

_, FACTS, ARRAYS = model_file.upgraded(model_file.unpack((FOLDER / "format-1.sadj").read_bytes(), ""))


def load(facts, arrays):
    return Engine.from_bytes(b"".join(model_file.sealed(model_file.pack(facts, arrays))), "changed.sadj")


def test_every_saved_field_has_one_stored_name():
    fields = [path for path, _ in saved_fields(Model, boxed(Model())) if path != "settled.entries"]
    assert sorted(names.MODEL.values()) == sorted(fields)
    assert sorted(names.LOG.values()) == sorted(path for path, _ in saved_fields(Message, boxed(Message())))


def test_every_count_is_reported():
    assert set(Counters.dtype.names) == set(Counts.__struct_fields__)


def test_every_older_version_has_its_step():
    assert list(migrations.STEPS) == list(range(1, model_file.VERSION))


def test_any_renamed_array_is_refused_by_name():
    for name in ARRAYS:
        renamed = {f"{key}_" if key == name else key: array for key, array in ARRAYS.items()}
        with pytest.raises(StreamadjError, match=f"changed.sadj has the array '{name}_'"):
            load(FACTS, renamed)


def test_an_unknown_setting_or_entry_is_refused_by_name():
    with pytest.raises(StreamadjError, match="has the setting 'colour'"):
        load(FACTS | {"settings": FACTS["settings"] | {"colour": 1}}, ARRAYS)
    with pytest.raises(StreamadjError, match="has the entry 'colour'"):
        load(FACTS | {"colour": 1}, ARRAYS)
