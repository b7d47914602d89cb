"""A large seeded table, and pyarrow reading it straight into codes."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.sides import Results, timed_warm

_SIZES = {"c0": 2, "c1": 10, "c2": 50, "c3": 300, "c4": 2000, "c5": 20_000}
CATEGORIES, NUMBERS = list(_SIZES), ["x0", "x1"]


def write(path: str, rows: int) -> Results:
    """Categories drawn by Zipf's law, two numbers, and a label drawn from a logistic model of them all."""
    weights, chance = np.random.default_rng(0), np.random.default_rng(rows)
    columns = {name: chance.normal(size=rows).round(3) for name in NUMBERS}
    scores = columns["x0"] - columns["x1"] / 2 + chance.logistic(size=rows)
    for name, size in _SIZES.items():
        shares = 1 / np.arange(1, size + 1)
        codes = chance.choice(size, rows, p=shares / shares.sum())
        scores += weights.normal(size=size)[codes]
        columns[name] = np.char.add("v", codes.astype(str))
    table = pa.table(columns | {"y": np.where(scores > 0, "yes", "no")})
    if path.endswith(".parquet"):
        pa.parquet.write_table(table, path)
    else:
        table.to_pandas().to_csv(path, index=False)
    return {}


def coded(path: str, numbers: list[str]) -> pa.Table:
    names = [*CATEGORIES, "y"]
    if path.endswith(".parquet"):
        return pa.parquet.read_table(path, columns=names + numbers, read_dictionary=names)
    types = dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
    options = pa.csv.ConvertOptions(column_types=types, include_columns=names + numbers)
    return pa.csv.read_csv(path, convert_options=options)


def read(path: str) -> Results:
    return {"lap": timed_warm(lambda: coded(path, []).unify_dictionaries())[0]}
