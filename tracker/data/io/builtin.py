"""Tables to try ktrack on, from scikit-learn."""

import re

import pyarrow as pa

from tracker.core.limits import check_table
from tracker.errors import KtrackError

NAMES = ("blobs", "iris", "wine", "digits")
_BLOBS = {"size": 300, "centers": 3, "features": 2, "seed": 42}


def is_builtin(name: str) -> bool:
    return name in NAMES or name.startswith("blobs:")


def load(name: str) -> pa.Table:
    """`blobs` takes settings, as in `blobs:size=1000,centers=5,seed=1`."""
    from sklearn import datasets

    if name.startswith("blobs"):
        size, centers, features, seed = _blob_settings(name.partition(":")[2]).values()
        check_table(max(size, centers), features)
        matrix = datasets.make_blobs(size, features, centers=centers, random_state=seed)[0]
        return pa.table({f"x{j}": column for j, column in enumerate(matrix.T, 1)})
    bunch = getattr(datasets, f"load_{name}")()
    columns = dict(zip(bunch.feature_names, bunch.data.T, strict=True))
    labels = [f"digit {t}" if name == "digits" else bunch.target_names[t] for t in bunch.target]
    return pa.table(columns | {"label": labels})


def _blob_settings(text: str) -> dict[str, int]:
    settings = dict(_BLOBS)
    for item in filter(None, text.replace("centres", "centers").split(",")):
        match = re.fullmatch(r"\s*(size|centers|features)=([1-9]\d*)|\s*(seed)=(\d{1,9})", item)
        if not match:
            example = ",".join(f"{name}={value}" for name, value in _BLOBS.items())
            raise KtrackError(f"Cannot make blobs with '{item}'. Write blobs:{example}")
        name, value = filter(None, match.groups())
        settings[name] = int(value)
    return settings
