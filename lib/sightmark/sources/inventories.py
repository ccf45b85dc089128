"""Tables that list photos, and so spare the listing of a large bucket."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from sightmark.errors import InputError
from sightmark.sources import columns, values
from sightmark.sources.columns import TableOptions
from sightmark.sources.layouts import Layout
from sightmark.sources.tally import Tally


class InventoryLayout(Layout):
    """Gives `uri`, `size` and `stamp`; the last two are null if the table does not tell."""

    def __init__(self, options: TableOptions) -> None:
        super().__init__(columns.INVENTORY, options)

    def learn(self, sample: Sequence[pa.RecordBatch]) -> None:
        super().learn(sample)
        if "uri" not in self.found:
            raise InputError(
                "No column is named uri or path, or bucket and key. The columns are: "
                f"{columns.listed(self.present)}."
            )

    def convert(self, batch: pa.RecordBatch, tally: Tally) -> pa.RecordBatch:
        cells, blank = self.cells(batch), pa.nulls(len(batch), pa.string())
        uri = values.as_text(cells.get("uri", blank))
        if "bucket" in cells and self.found["uri"] == "key":
            uri = pc.binary_join_element_wise("s3:/", values.texts(cells["bucket"]), uri, "/")
        size = values.numbers(cells.get("size", blank))[0].cast(pa.int64(), safe=False)
        version = values.texts(cells.get("version", blank))
        stamp = pc.binary_join_element_wise(values.as_text(size), version, ":")
        is_named = pc.not_equal(uri, "").fill_null(False)
        tally.add("bad_rows", is_named.false_count, "a row without a URI")
        return pa.record_batch({"uri": uri, "size": size, "stamp": stamp}).filter(is_named)
