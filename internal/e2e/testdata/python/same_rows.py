"""same_rows.py BASE...: checks that every reader finds the same table in BASE.arrow, BASE.arrows and BASE.parquet.

Prints each table's number of rows.
"""

import sys

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq


def check_statistics(file: pq.ParquetFile) -> None:
    for i in range(file.num_row_groups):
        rows, group = file.read_row_group(i), file.metadata.row_group(i)
        for chunk in map(group.column, range(group.num_columns)):
            if chunk.path_in_schema not in rows.column_names:
                continue
            column, stated = rows[chunk.path_in_schema], chunk.statistics
            assert stated.null_count == column.null_count, chunk.path_in_schema
            assert stated.has_min_max or column.null_count == len(column) or not pa.types.is_integer(column.type)
            if stated.has_min_max:
                assert {"min": stated.min, "max": stated.max} == pc.min_max(column).as_py(), chunk.path_in_schema


def check(base: str) -> int:
    file = pa.ipc.open_file(f"{base}.arrow").read_all()
    stream = pa.ipc.open_stream(f"{base}.arrows").read_all()
    parquet = pq.ParquetFile(f"{base}.parquet")
    plain = parquet.schema_arrow
    assert file.schema.metadata == stream.schema.metadata == plain.metadata
    file.validate(full=True)
    stream.validate(full=True)
    want = file.cast(plain)
    ducks = duckdb.read_parquet(f"{base}.parquet").to_arrow_table()
    for reader, got in {"the stream": stream, "pyarrow": parquet.read(), "DuckDB": ducks}.items():
        assert got.column_names == want.column_names, (base, reader)
        for name, column in zip(want.column_names, got.cast(plain).columns, strict=True):
            assert column.equals(want[name]), f"{base}: {name} differs in {reader}"
    check_statistics(parquet)
    return int(want.num_rows)


for path in sys.argv[1:]:
    print(check(path))
