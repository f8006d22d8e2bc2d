import copy

import numpy as np
import pytest

from nexting.compiler.jit import inline, kernel
from nexting.compiler.simd import local
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct, virtual
from nexting.state import array


class Shape(Struct):
    asked: int = 0

    @virtual
    def area(self, scale: float) -> float:
        return 0.0


class Boxes(Shape):
    sides: Floats = array("boxes", 2, fill=1.0)
    is_doubled: bool = False

    def __init__(self, boxes):
        self.allocate(boxes=boxes)

    def area(self, scale):
        self.asked += 1
        areas = local(len(self.sides), self.sides)
        for i in range(areas.size):
            areas[i] = self.sides[i, 0] * self.sides[i, 1]
        return scale * areas.sum() * (2 if self.is_doubled else 1)


class Drawing(Struct):
    shapes: list[Shape]
    labels: Floats = array("boxes")
    total: float

    def __init__(self, shapes):
        self.shapes = shapes
        self.allocate(boxes=2)

    @inline
    def measure(self, scale):
        for k in range(len(self.shapes)):
            self.total += self.shapes[k].area(scale)


@kernel
def measure(drawing, scale):
    drawing.measure(scale)


def test_python_and_kernels_share_fields_and_call_each_subclass():
    drawing = Drawing([Shape(), Boxes(2)])
    drawing.shapes[1].sides[0], drawing.shapes[1].is_doubled = (2, 3), True
    measure(drawing, 10)
    assert (drawing.total, drawing.shapes[1].asked) == (140, 1)
    assert len(measure.overloads) == 1


def test_a_dimension_grows_in_every_part_and_a_copy_is_apart():
    drawing = Drawing([Boxes(2)])
    drawing.labels[:], drawing.shapes[0].sides[:] = (7, 8), 2
    twin = copy.deepcopy(drawing)
    drawing.resize("boxes", 3, np.array([0, 2]))
    measure(drawing, 1)
    measure(twin, 1)
    assert (drawing.labels.tolist(), drawing.total, twin.total) == ([7, 0, 8], 9, 8)


def test_parts_must_agree_on_a_dimension_and_fields_on_their_types():
    with pytest.raises(ValueError, match=r"sides has shape \(3, 2\)"):
        copy.deepcopy(Drawing([Boxes(3)]))
    with pytest.raises(TypeError, match="must be a Shape"):
        Drawing([Drawing([])])
    with pytest.raises(TypeError, match="float64"):
        Drawing([]).labels = np.zeros(2, np.float32)
