"""From a photo and five landmarks to an aligned crop."""

import numpy as np
from PIL import Image, ImageOps

from ..metric.arrays import Array

# Eyes, nose and mouth corners in a 112 px crop: the layout that ArcFace models are trained on.
LANDMARKS = np.array(
    [
        [38.2946, 51.6963],
        [73.5318, 51.5014],
        [56.0252, 71.7366],
        [41.5493, 92.3655],
        [70.7299, 92.2041],
    ]
)


def align(photo: Image.Image, landmarks: Array, size: int, zoom: float) -> Image.Image:
    """Turn, scale and shift the landmarks onto the layout. A zoom under 1 shows more head."""
    # With points as complex numbers, a similarity is z -> a z + b, and fitting one is a linear fit.
    target = (((LANDMARKS - 56) * zoom + 56 + 0.5) * size / 112) @ [1, 1j]
    a, b = np.polyfit(target, landmarks @ [1, 1j], 1)
    if (shrink := int(abs(a))) > 1:  # a transform alone would alias a large photo
        photo, a, b = photo.reduce(shrink), a / shrink, b / shrink
    matrix = (a.real, -a.imag, b.real, a.imag, a.real, b.imag)
    return photo.transform((size, size), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


def centre_crop(photo: Image.Image, size: int) -> Image.Image:
    return ImageOps.fit(photo, (size, size), bleed=0.15)
