"""From a photo and five landmarks to an aligned crop."""

import numpy as np
from PIL import Image, ImageOps

from ..metrics.arrays import Array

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
_PLACES = [complex(x - 56, y - 56) for x, y in LANDMARKS.tolist()]  # from the crop's centre
_SIDE = 112
_NARROW = (96, 112)  # the same layout, less 8 px on each side


def align_as_published(photo: Image.Image, landmarks: Array, size: int, zoom: float) -> Image.Image:
    """As OpenCV's `alignCrop` and insightface's `norm_crop` do. A zoom under 1 shows more head.

    They fit the landmarks to the layout, and do not smooth a large photo first.
    """
    import cv2

    # Least squares, as in `align`. Five points take far less time in plain Python than in polyfit.
    points = [complex(*point) for point in landmarks.tolist()]
    middle, scale = sum(points) / len(points), size / _SIDE
    offsets = [point - middle for point in points]
    turn = sum(offset.conjugate() * to for offset, to in zip(offsets, _PLACES, strict=True))
    a = turn / (sum(abs(offset) ** 2 for offset in offsets) or 1) * zoom * scale
    b = (sum(_PLACES) / len(_PLACES) * zoom + 56 + 56j) * scale - a * middle
    # OpenCV 4's warpAffine, spelled out. OpenCV 5's rounds otherwise, and would move the vectors.
    steps = np.arange(size)
    sources = ((steps + 1j * steps[:, None] - b) * (1 / (a or 1))).astype(np.complex64)
    places = sources.view(np.float32).reshape(size, size, 2)
    whole, fractions = cv2.convertMaps(places[..., 0], places[..., 1], cv2.CV_16SC2)
    return Image.fromarray(cv2.remap(np.asarray(photo), whole, fractions, cv2.INTER_LINEAR))


def align(photo: Image.Image, landmarks: Array, size: int, zoom: float) -> Image.Image:
    """As the baseline is trained. It fits the layout to the landmarks, for a slightly larger face.

    Every stored checkpoint depends on these very pixels.
    """
    # With points as complex numbers, a similarity is z -> a z + b, and fitting one is a linear fit.
    target = (((LANDMARKS - 56) * zoom + 56 + 0.5) * size / _SIDE) @ [1, 1j]
    a, b = np.polyfit(target, landmarks @ [1, 1j], 1)
    if (shrink := int(abs(a))) > 1:  # a transform alone would alias a large photo
        photo, a, b = photo.reduce(shrink), a / shrink, b / shrink
    matrix = (a.real, -a.imag, b.real, a.imag, a.real, b.imag)
    return photo.transform((size, size), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


def _in_square(crop: Image.Image, size: int) -> Image.Image:
    square = Image.new("RGB", (size, size))
    square.paste(crop, ((size - crop.width) // 2, (size - crop.height) // 2))
    return square


def fit_aligned(photo: Image.Image, shape: tuple[int, int]) -> Image.Image:
    """A crop that is aligned already, in the square whose middle a model of this shape takes.

    One of the model's own shape keeps every pixel.
    """
    if photo.size == _NARROW and shape[0] == shape[1]:
        photo = _in_square(photo, _SIDE)
    return _in_square(ImageOps.fit(photo, shape), max(shape))


def has_eyes_in_place(crop: Array) -> bool:
    """Are the layout's places for the eyes darker than the cheeks, and than the nose's bridge?

    That holds for over 90% of aligned faces in each of LFW's groups, and for under half of the
    same photos when they are framed otherwise.
    """
    grey = np.asarray(Image.fromarray(crop).resize((_SIDE, _SIDE)), float).mean(axis=2)

    def patch(x: int, y: int) -> float:
        return grey[y - 3 : y + 4, x - 5 : x + 6].mean()

    left, right = patch(38, 52), patch(74, 52)
    return bool(left < patch(38, 66) and right < patch(74, 66) and left + right < 2 * patch(56, 52))
