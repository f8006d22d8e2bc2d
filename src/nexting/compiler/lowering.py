"""How Numba compiles a `Struct`: as a pointer to 8-byte words.

A number takes one word, and so does another struct or a virtual method's address. An array takes
its address and then its shape, and a list the address of a table of addresses, and then its length.
"""

import operator
from functools import cache
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    signature,
)
from numba.extending import (
    NativeValue,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
    unbox,
)

from nexting.compiler.lanes import INT64
from nexting.compiler.simd import array_at

WORDS = INT64.as_pointer()

_classes: dict[str, Any] = {}


class Layout(NamedTuple):
    fields: dict[str, tuple[Any, int]]  # each one's Numba type, and its first word
    virtuals: dict[str, tuple[Any, int]]  # each one's signature, and its word
    size: int
    ancestry: tuple[Any, ...]  # the types that it may stand in for


class StructType(types.Type):  # type: ignore[misc]
    """It holds only a name, as compiled code is pickled together with its types."""

    @property
    def layout(self) -> Layout:
        return _classes[self.name]._layout  # type: ignore[no-any-return]

    def can_convert_to(self, _: Any, other: Any) -> Any:
        return Conversion.safe if other in self.layout.ancestry else None


class StructList(types.Type):  # type: ignore[misc]
    """A list of structs. Kernels can take its length, and an item by a number from 0."""

    ndim = 1

    def __init__(self, item: StructType) -> None:
        self.item = item
        super().__init__(f"list of {item}")


@register_model(StructType)
@register_model(StructList)
class _Pointer(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, WORDS)


def register(cls: Any) -> None:
    """Let kernels use a class's fields, and its virtual and `inline` methods."""
    _classes[cls._numba_type_.name] = cls


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        if name in struct.layout.virtuals:
            return types.BoundFunction(_method(struct.layout.virtuals[name]), struct)
        if getattr(method := getattr(_classes[struct.name], name, None), "is_inline", False):
            return types.BoundFunction(_method(method), struct)
        return struct.layout.fields.get(name, [None])[0]


@cache
def _method(method: Any) -> Any:
    """The typing template of an `inline` function, or of a virtual method's signature and word."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = StructType, method

        def generic(self, args: Any, _: Any) -> Any:
            if callable(method):
                function = self.context.resolve_value_type(method)
                wanted = function.get_call_type(self.context, (self.this, *args), {})
            else:
                wanted = method[0]
            return signature(wanted.return_type, *wanted.args[1:], recvr=wanted.args[0])

    def call(context: Any, builder: Any, given: Any, args: Any) -> Any:
        if callable(method):
            function = context.typing_context.resolve_value_type(method)
            wanted = function.get_call_type(context.typing_context, given.args, {})
            implementation = context.get_function(function, wanted)
            context.add_linking_libs(getattr(implementation, "libs", ()))
            return implementation(builder, args)
        kinds = given.return_type, given.args
        pointer = context.call_conv.get_function_type(*kinds).as_pointer()
        callee = builder.inttoptr(_word(builder, args[0], method[1]), pointer)
        return context.call_conv.call_function(builder, callee, *kinds, args)[1]

    lower_builtin(Template.key, StructType, types.VarArg(types.Any))(call)
    return Template


def _word(builder: Any, struct: Any, word: int) -> Any:
    """Kernels never move an array, so LLVM may read its address once for a whole loop."""
    value = builder.load(builder.gep(struct, [INT64(word)]))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def _place(context: Any, builder: Any, struct: Any, kind: Any, word: int) -> Any:
    return builder.bitcast(
        builder.gep(struct, [INT64(word)]), context.get_data_type(kind).as_pointer()
    )


def _get(context: Any, builder: Any, owner: StructType, struct: Any, name: str) -> Any:
    kind, word = owner.layout.fields[name]
    if isinstance(kind, StructList):
        return builder.gep(struct, [INT64(word)])
    if isinstance(kind, StructType):
        return builder.inttoptr(_word(builder, struct, word), WORDS)
    if isinstance(kind, types.Array):
        address, *shape = (_word(builder, struct, word + k) for k in range(1 + kind.ndim))
        data = builder.inttoptr(address, context.get_data_type(kind.dtype).as_pointer())
        return array_at(context, builder, kind, data, shape)
    return context.unpack_value(builder, kind, _place(context, builder, struct, kind, word))


def _set(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    kind, word = signature.args[0].layout.fields[name]
    if not isinstance(kind, types.Number | types.Boolean):
        raise TypeError(f"A kernel can set only numbers, and {name} is not one.")
    value = context.cast(builder, args[1], signature.args[1], kind)
    context.pack_value(builder, kind, value, _place(context, builder, args[0], kind, word))


def _unbox(_: StructType, struct: Any, c: Any) -> NativeValue:
    """An entry point can be given the struct's `_address` itself, which is quicker."""
    b, address = c.builder, cgutils.alloca_once_value(c.builder, struct)
    with b.if_then(
        b.icmp_unsigned("!=", c.pyapi.get_type(struct), c.pyapi.get_c_object("PyLong_Type"))
    ):
        b.store(c.pyapi.object_getattr_string(struct, "_address"), address)
        c.pyapi.decref(b.load(address))  # the struct still holds it
    pointer = b.bitcast(c.pyapi.long_as_voidptr(b.load(address)), WORDS)
    return NativeValue(pointer, is_error=ir.Constant(ir.IntType(1), 0))


def _item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    table = builder.inttoptr(_word(builder, args[0], 0), WORDS)
    return builder.inttoptr(builder.load(builder.gep(table, [args[1]])), WORDS)


def _type_item(structs: Any, i: Any) -> Any:
    return structs.item if isinstance(structs, StructList) else None


def _type_length(structs: Any) -> Any:
    return types.int64 if isinstance(structs, StructList) else None


type_callable(operator.getitem)(lambda _: _type_item)
type_callable(len)(lambda _: _type_length)
lower_builtin(operator.getitem, StructList, types.Integer)(_item)
lower_builtin(len, StructList)(lambda context, builder, _, args: _word(builder, args[0], 1))
lower_getattr_generic(StructType)(_get)
lower_setattr_generic(StructType)(_set)
lower_cast(StructType, StructType)(lambda context, builder, given, wanted, struct: struct)
unbox(StructType)(_unbox)
