"""Compares one signature with a run of others in a single vector operation.

Numba's loops do not become the processor's compare-to-mask instructions, so this states the vector
in LLVM's portable form, and LLVM cuts it to the registers that there are.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64
_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, LANES)


def _near(_typing: Any, lows: Any, highs: Any, at: Any, low: Any, high: Any, limit: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        count_bits = cgutils.get_or_insert_function(builder.module, kind, f"llvm.ctpop.v{LANES}i64")

        def in_every_lane(value: Any) -> Any:
            first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

        def distances(halves: Any, own: Any) -> Any:
            start = builder.gep(
                context.make_array(lows)(context, builder, halves).data, [values[2]]
            )
            run = builder.load(builder.bitcast(start, _VECTOR.as_pointer()), align=8)
            return builder.call(count_bits, [builder.xor(run, in_every_lane(own))])

        total = builder.add(distances(values[0], values[3]), distances(values[1], values[4]))
        return builder.bitcast(builder.icmp_signed("<=", total, in_every_lane(values[5])), _WORD)

    word = types.uint64
    return word(lows, highs, types.int64, word, word, types.int64), generate


# near(lows, highs, at, low, high, limit), within kernels: bit k tells whether signature at + k is
# within `limit` bits of (low, high). Both arrays must reach LANES past `at`.
near: Any = intrinsic(_near)
