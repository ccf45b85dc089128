import bz2
import csv
import gzip
import io
import json
import lzma
import random
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sightmark.errors import InputError
from sightmark.sources import blocks
from sightmark.sources.tables import read_table

CLEAN = (
    "id,owner,latitude,lng,tags,title,date_taken\n"
    '9007199254740993,7@N01,51.0519,13.7415,brücke elbe,"Über, ""die""\nBrücke",'
    "2020-01-31 10:20:30\n"
    "007,8@N01,-33.8568,-70.5,opera,=1+1,2021-02-03 00:00:00\n"
)
ROWS = [
    {
        "photo_id": "9007199254740993", "user_id": "7@N01", "lat": 51.0519, "lon": 13.7415,
        "tags": ["brücke", "elbe"], "title": 'Über, "die"\nBrücke',
        "taken": datetime(2020, 1, 31, 10, 20, 30),
    },
    {
        "photo_id": "007", "user_id": "8@N01", "lat": -33.8568, "lon": -70.5,
        "tags": ["opera"], "title": "=1+1", "taken": datetime(2021, 2, 3),
    },
]  # fmt: skip
CELLS = list(csv.reader(io.StringIO(CLEAN)))
RECORDS = [dict(zip(CELLS[0], row, strict=True)) for row in CELLS[1:]]
JSON_LINES = "\n".join(map(json.dumps, RECORDS))
FLICKR_PAGE = {"photos": {"page": 1, "photo": RECORDS}, "stat": "ok"}


def saved(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


SPREADSHEETS = {
    "clean": CLEAN,
    "byte-order mark and Windows line ends": "\ufeff" + saved(CELLS),
    "old Mac line ends": saved(CELLS, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "semicolons and decimal commas": "sep=;\n" + saved(CELLS, delimiter=";").replace(".", ","),
    "tabs": saved(CELLS, delimiter="\t"),
    "a title": saved([["Photos, by title", *[""] * 6], ["Author", "Jo"], [], *CELLS]),
    "blank rows": saved([CELLS[0], [""] * 7, CELLS[1], [], ["  "], CELLS[2], [""] * 7]),
    "totals": saved([*CELLS, ["Total", "", "17.1951", "-56.7585", "", "", ""]]),
    "two files joined": saved([*CELLS[:2], CELLS[0], CELLS[2]]),
    "spaces after commas": saved(CELLS, delimiter="\1", quoting=csv.QUOTE_ALL).replace("\1", ", "),
    "names as words": CLEAN.replace("date_taken", "Date Taken ").replace("id,", "Photo ID,"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "typed numbers": CLEAN.replace("-33.8568", "33.8568 S").replace("-70.5", "70°30'W"),
    "day first": CLEAN.replace("2020-01-31", "31/01/2020").replace("2021-02-03", "03/02/2021"),
    "month first": CLEAN.replace("2020-01-31", "1/31/2020").replace("2021-02-03", "2/3/2021"),
    "other dates": CLEAN.replace("2020-01-31", "2020:01:31").replace(
        "2021-02-03 00:00:00", "44230"
    ),
    "zones": CLEAN.replace(" 10:20:30", "T10:20:30.5+02:00"),
    "tags with semicolons": CLEAN.replace("brücke elbe", "#brücke; #elbe;"),
    "tags as pandas prints": CLEAN.replace("brücke elbe", "\"['brücke', 'elbe']\""),
}


@pytest.mark.parametrize("form", SPREADSHEETS)
def test_spreadsheet_forms_give_the_clean_result(form, write, read_metadata):
    rows, tally = read_metadata(write("photos.CSV", SPREADSHEETS[form]))
    assert rows == ROWS
    assert not tally.counts["bad_rows"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(CLEAN.encode())),
        ("a.tsv.bz2", bz2.compress(saved(CELLS, delimiter="\t").encode())),
        ("a.csv.xz", lzma.compress(CLEAN.encode())),
        ("a.csv.zst", pa.compress(CLEAN.encode(), "zstd", asbytes=True)),
        ("a.jsonl", JSON_LINES),
        ("lines.json", JSON_LINES.replace('"9007199254740993"', "9007199254740993")),
        ("array.json", json.dumps(RECORDS, indent=1)),
        ("page.json", f"jsonFlickrApi({json.dumps(FLICKR_PAGE)})"),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)  # fmt: skip
def test_other_formats_give_the_same_rows(name, content, write, read_metadata):
    assert read_metadata(write(name, content))[0] == ROWS


def test_a_folder_of_typed_parquet_parts(write, read_metadata):
    folder = write("table/_SUCCESS", "").parent
    for number in range(2):
        part = {
            "photoId": [2**62 + number],
            "location": [{"latitude": 1.5, "longitude": 2.5}],
            "tags": [["new york", None] if number else None],
            "taken": [datetime(2020, 1, 2, 3, 4, 5, 678, UTC)],
            "owner": [12.0],
            "image": [b"\xff\xd8"],
        }
        table = pa.table(part).cast(pa.table(part | {"tags": [["a"]]}).schema)
        pq.write_table(table, folder / f"part-{number}.parquet")
    same = {"user_id": "12", "lat": 1.5, "lon": 2.5, "taken": datetime(2020, 1, 2, 3, 4, 5)}
    assert read_metadata(folder)[0] == [
        same | {"photo_id": "4611686018427387904"},
        same | {"photo_id": "4611686018427387905", "tags": ["new york"]},
    ]


FLICKR_INFO = {
    "photo_id": "42", "user_id": "7@N01", "lat": 51.5, "lon": -0.1, "accuracy": 11,
    "taken": datetime(2004, 11, 19, 12, 51, 19), "title": "Ben & Eye", "tags": ["Big Ben", "uk"],
    "author": "Jo", "licence": "CC BY 2.0", "source_url": "https://example.org/42",
}  # fmt: skip


def test_flickr_photo_info_as_json_and_xml(write, read_metadata):
    photo = {
        "id": "42", "license": 4, "owner": {"nsid": "7@N01", "username": "Jo"},
        "title": {"_content": "Ben & Eye"}, "dates": {"taken": "2004-11-19 12:51:19"},
        "tags": {"tag": [{"raw": "Big Ben", "_content": "bigben"}, {"_content": "uk"}]},
        "location": {"latitude": "51.5", "longitude": -0.1, "accuracy": "11"},
        "urls": {"url": [{"type": "photopage", "_content": "https://example.org/42"}]},
    }  # fmt: skip
    xml = """<rsp stat="ok"><photo id="42" license="4"><owner nsid="7@N01" username="Jo"/>
      <title>Ben &amp; Eye</title><dates taken="2004-11-19 12:51:19"/>
      <tags><tag raw="Big Ben">bigben</tag><tag>uk</tag></tags>
      <location latitude="51.5" longitude="-0.1" accuracy="11"/>
      <urls><url type="photopage">https://example.org/42</url></urls></photo></rsp>"""
    assert read_metadata(write("a.json", json.dumps({"photo": photo, "stat": "ok"})))[0] == [
        FLICKR_INFO
    ]
    assert read_metadata(write("a.xml", xml))[0] == [FLICKR_INFO]


def test_mediaeval_names_its_monument_and_zero_is_no_position(write, read_metadata):
    xml = """<photos monument="Mole"><photo id="1" latitude="0" longitude="0" tags="a b"
      date_taken="0000-00-00 00:00:00" username="u"/></photos>"""
    rows, tally = read_metadata(write("a.xml", xml), by="monument")
    assert rows == [
        {"photo_id": "1", "place": "Mole", "user_id": "u", "tags": ["a", "b"], "author": "u"}
    ]
    assert tally.notes() == []


@pytest.mark.parametrize("width", [23, 25])
def test_yfcc100m(width, write, read_metadata):
    def line(photo_id, video):
        start = [photo_id] if width == 23 else ["0", photo_id, "d41d8cd9"]
        rest = (
            '7@N01|Jo|2004-11-19 12:51:19.0|1100897479|Canon|Ben+%26+Eye|"quote|Big+Ben,uk%2Cgb||'
            "-0.1|51.5|11|https://example.org/42|https://example.org/42.jpg|CC BY 2.0|u|1|2|s|o|jpg"
        )
        return "\t".join([*start, *rest.split("|"), video]) + "\n"

    rows, tally = read_metadata(write("yfcc100m_dataset-0", line("42", "0") + line("43", "1")))
    assert rows == [FLICKR_INFO | {"tags": ["Big Ben", "uk,gb"]}]
    assert tally.counts["videos"] == 1


def test_any_column_can_be_mapped(write, read_metadata):
    path = write("a.csv", "Bild,Breite,Länge,lat,accuracy\na.jpg,51,13,9,4.5\n")
    mapping = {"path": "Bild", "lat": "Breite", "lon": "Länge"}
    assert read_metadata(path, columns=mapping)[0] == [{"path": "a.jpg", "lat": 51, "lon": 13}]


def test_a_bad_row_or_cell_costs_only_itself(write, read_metadata):
    lines = [f"{i},1.5,2.5,t{i},2020-01-01" for i in range(12)]
    lines[1] = '1,1.5,2.5,"an open quote,2020-01-01'
    lines[3] = '3,1.5,2.5,"closed",2020-01-01'
    lines[4] = "4,1.5"
    lines[5] = "5,1.5,2.5,too,many,cells"
    lines[6] = "6,north,2.5,t6,2020-02-30"
    lines[7] = "7,91,200,t7,"
    rows, tally = read_metadata(write("a.csv", "id,lat,lon,title,taken\n" + "\n".join(lines)))
    assert [int(row["photo_id"]) for row in rows] == [0, 1, 2, 3, *range(6, 12)]
    assert [row["title"] for row in rows[1:4]] == ['"an open quote', "t2", "closed"]
    assert rows[4:6] == [{"photo_id": "6", "title": "t6"}, {"photo_id": "7", "title": "t7"}]
    assert [tally.counts[kind] for kind in ("bad_rows", "bad_positions", "bad_dates")] == [2, 2, 1]


@pytest.mark.parametrize("seed", range(6))
def test_blocks_and_parts_neither_lose_nor_repeat_a_row(seed, write, read_metadata, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1499)
    rng = random.Random(seed)
    pieces = ["x", "é", ",", '"', "\n", "\r\n", " ", "\n5,a\n"]
    titles = [f"<{''.join(rng.choices(pieces, k=rng.randrange(12)))}>" for _ in range(600)]
    order = slice(None, None, (-1) ** seed)
    text = saved([row[order] for row in [("id", "title"), *enumerate(titles)]])
    path = write("a.csv.gz", gzip.compress(text.encode())) if seed > 3 else write("a.csv", text)
    rows, _ = read_metadata(path, max_row_mb=0.002)
    assert rows == [{"photo_id": str(i), "title": title} for i, title in enumerate(titles)]


LAUGHS = '<!DOCTYPE p [<!ENTITY a "ha"><!ENTITY b "&a;&a;">]><p><photo id="&b;"/></p>'


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "id,title\n1,Brücke\n".encode("cp1252"), "Line 2 is not UTF-8"),
        ("a.csv", "id,title\n".encode("utf-16"), "not UTF-8"),
        ("a.xlsx", b"PK\3\4", "spreadsheet"),
        ("a.csv", "1,51.5,13.5\n2,51.6,13.6\n", "No row of column names"),
        ("a.csv", "id,lat,lon\n1,151.2,-33.8\n", "swapped"),
        ("a.csv", "id,lat,lon\n1,51,05,13,74\n", "decimal comma"),
        ("a.csv", "id,lat,lon\n1,5656000,411000\n2,5656100,411100\n", "WGS 84"),
        ("a.csv", "id,lat,east\n1,51,13\n", "No column gives lon"),
        ("a.csv", "id,lat,lon,lat\n1,51,13,52\n", "Two columns"),
        ("a.csv", "id,lat,lon\n1.43041E+15,51,13\n", "lost digits"),
        ("a.csv", "id,taken\n1,01/02/2024\n", "day_first"),
        ("a.csv", "id,title\n1," + "x" * 20_000 + "\n", "max_row_mb"),
        ("a.csv", "id" + ",c" * 5_000, "5,000 columns"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-20], "cannot be read"),
        ("a.parquet", b"PAR1 and no more", "cannot be read"),
        ("a.json", '{"stat": "fail", "message": "Invalid API Key"}', "Invalid API Key"),
        ("a.json", '{"photos": [', "not valid JSON"),
        ("a.json", '{"photo":' * 900 + "1" + "}" * 900, "nested over 100"),
        ("a.json.gz", gzip.compress(b"[" + b" " * 20_000 + b"]"), "max_document_mb"),
        ("a.xml", LAUGHS, "entities"),
        ("a.xml", "<photo>" * 200, "nested"),
        ("a.xml", "<photos><photo id='1'/>", "not valid XML"),
    ],
    ids=lambda value: value if len(value) < 24 and isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(name, content, cause, write, read_metadata):
    with pytest.raises(InputError, match=f"(?s){name}.*{cause}"):
        read_metadata(write(name, content), max_row_mb=0.01, max_document_mb=0.01)


def test_a_plain_table_is_text_and_every_row_matters(write):
    path = write("labels.csv", "Labels\n\nLandmark;Good View\n007; yes\nb;\n")
    (batch,) = read_table(path, expected=["landmark"])
    assert batch.to_pydict() == {"landmark": ["007", "b"], "good_view": ["yes", None]}
    with pytest.raises(InputError, match="'c;d;e'"):
        list(read_table(write("bad.csv", "a;b\n1;2\nc;d;e\n")))
