"""The LFWA+ attribute labels, as MATLAB 5, MATLAB 7.3 or CSV."""

from pathlib import Path
from typing import Any

import numpy as np

from ..errors import FairverifyError
from ..io.tables import read_table
from ..metrics.arrays import Array


def _matlab(path: Path) -> tuple[list[str], list[str], Array]:
    import h5py
    from scipy.io import loadmat

    if not h5py.is_hdf5(path):
        data = loadmat(path, squeeze_me=True)
        files, titles = ([str(text).strip() for text in data[key]] for key in ("name", "AttrName"))
        return files, titles, data["label"]
    with h5py.File(path) as file:

        def texts(key: str) -> list[str]:
            cells: Any = file[key][()].ravel()  # references to arrays of UTF-16 units
            return [file[cell][()].astype("<u2").tobytes().decode("utf-16-le") for cell in cells]

        return texts("name"), texts("AttrName"), file["label"][()].T  # MATLAB is column-major


def read_lfwa(path: Path) -> tuple[list[str], dict[str, Array]]:
    """File names as `Person/Person_0001.jpg`, and a boolean column for each attribute."""
    if path.suffix.lower() == ".mat":
        try:
            files, titles, labels = _matlab(path)
            columns = dict(zip(titles, labels.reshape(len(files), len(titles)).T, strict=True))
        except Exception:  # the two libraries raise many kinds
            raise FairverifyError(
                f"{path}: not an LFWA+ file with the variables name, AttrName and label. "
                "Download it again."
            ) from None
    else:
        table = read_table(path, ["name"], None)
        files = table.unique("name")
        columns = {title: table.numbers(title) for title in table.fields if title != "name"}
    flags = {
        title.replace(" ", "_").title(): np.asarray(values) > 0 for title, values in columns.items()
    }
    return [name.replace("\\", "/") for name in files], flags
