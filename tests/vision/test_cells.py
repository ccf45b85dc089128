from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from sightmark.vision.cells import joined_cells


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary()])
@pytest.mark.parametrize("seed", range(5))
def test_cells_come_back_whole_from_any_slices(kind, seed):
    random = np.random.default_rng(seed)
    cells = [random.integers(-(2**63), 2**63, size) for size in random.integers(0, 4, 30)]
    column = pa.array([cell.tobytes() for cell in cells], kind)
    first, middle, last = np.sort(random.integers(0, 31, 3))
    chunks = [column[first:middle], column[middle:middle], column[middle:last]]

    starts, items = joined_cells(chunks, np.int64)

    found = [items[start:end].tolist() for start, end in pairwise(starts)]
    assert found == [cell.tolist() for cell in cells[first:last]]
