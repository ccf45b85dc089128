"""Arrays that travel as the bytes of an Arrow cell."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa


def joined_cells(
    chunks: Iterable[pa.Array], dtype: np.dtype | type
) -> tuple[np.ndarray, np.ndarray]:
    """`starts` and `items` of a binary column: cell i holds items[starts[i] : starts[i + 1]]."""
    lengths, values = [np.zeros(1, np.int64)], []
    for chunk in chunks:
        _, bounds, content = chunk.buffers()
        width = np.int64 if pa.types.is_large_binary(chunk.type) else np.int32
        offsets = np.frombuffer(bounds, width)[chunk.offset :][: len(chunk) + 1]
        lengths.append(np.diff(offsets))
        values.append(np.frombuffer(content or b"", np.uint8)[offsets[0] : offsets[-1]])
    items = np.concatenate(values).view(dtype)
    return np.cumsum(np.concatenate(lengths)) // items.itemsize, items
