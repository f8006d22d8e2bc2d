"""A file whose arrays have the wrong shapes is refused, and never reaches a loop."""

import gzip
import io

import numpy as np
import pytest
from saved_states import FOLDER, HALF, KINDS

import nexting as nx
from nexting.state.codec import Node, decode, encode


def arrays_in(tree, name=""):
    """Each array, as its name, its container and its key there."""
    items = tree.fields if isinstance(tree, Node) else tree
    for key, value in items.items() if isinstance(items, dict) else enumerate(items):
        if isinstance(value, np.ndarray):
            yield f"{name}.{key}", items, key
        elif isinstance(value, Node | dict | list):
            yield from arrays_in(value, f"{name}.{key}")


def misshapen(array):
    yield array[None]
    yield np.zeros(array.shape, np.int8 if array.dtype != np.int8 else float)
    for axis in np.flatnonzero(array.shape):
        yield np.delete(array, 0, axis)


def loaded(path):
    nx.load(path).save(path)
    return path.read_bytes()


def accepted(content, path, free=()):
    """The misshapen arrays that reach an object. A migration may leave one that is unused."""
    version, tree = decode(io.BytesIO(content), "state")
    path.write_bytes(content)
    whole = loaded(path)
    for name, container, key in list(arrays_in(tree)):
        sound = container[key]
        for container[key] in misshapen(sound):
            path.write_bytes(b"".join(encode(tree, version=version)))
            try:
                if loaded(path) == whole:
                    continue
            except nx.StateError:
                continue
            is_resized = (container[key].dtype, container[key].ndim) == (sound.dtype, sound.ndim)
            if not (is_resized and name.endswith(free)):
                yield name, sound.shape, container[key].shape, container[key].dtype
        container[key] = sound


# Arrays with a length that nothing else depends on, such as a list of recent rows.
FREE = (".recent", ".latest", ".life")


@pytest.mark.parametrize("kind", KINDS)
def test_every_misshapen_array_is_refused(kind, tmp_path):
    KINDS[kind](tmp_path / "state", slice(0, HALF // 3))
    assert [*accepted((tmp_path / "state").read_bytes(), tmp_path / "bad", FREE)] == []


@pytest.mark.parametrize("path", sorted(FOLDER.glob("1/*.gz")), ids=lambda path: path.stem)
def test_and_in_a_file_of_format_1(path, tmp_path):
    free = (*FREE, ".moments") if path.stem == "standardizer" else FREE  # which is all its state
    assert [*accepted(gzip.decompress(path.read_bytes()), tmp_path / "bad", free)] == []
