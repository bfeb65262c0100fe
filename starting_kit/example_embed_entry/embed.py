"""The smallest honest entry that writes embeddings: an image's vector is its thumbnail.

Verification renames the images, so take each id from its file's name.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image


def thumbnail(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        small = np.asarray(image.convert("L").resize((16, 16)), float).ravel()
    return np.append(small - small.mean(), 1e-3)  # a blank image must not give a vector of zeros


def main(images: str, output: str) -> None:
    paths = sorted(Path(images).iterdir())
    vectors = np.array([thumbnail(path) for path in paths])
    np.savez(output, ids=[path.stem for path in paths], embeddings=vectors)


if __name__ == "__main__":
    main(*sys.argv[1:])
