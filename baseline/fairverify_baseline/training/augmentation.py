"""Random changes to a whole batch at once, on the batch's own device."""

import torch
from torch import Tensor, nn


def augment(pixels: Tensor) -> Tensor:
    """Mirror, shift, turn, relight and partly cover each image. torch's CPU seed decides how."""
    batch, _, height, width = pixels.shape
    draws = (2 * torch.rand(14, batch) - 1).to(pixels.device)
    angle, zoom, mirror = 0.12 * draws[0], 1 + 0.07 * draws[1], draws[2].sign()
    cos, sin = zoom * angle.cos(), zoom * angle.sin()
    right, lower = 0.06 * draws[3:5]
    moves = torch.stack([cos * mirror, -sin, right, sin * mirror, cos, lower], 1).view(batch, 2, 3)
    grid = nn.functional.affine_grid(moves, list(pixels.shape), align_corners=False)
    # Clamping to the outermost pixels' centres is border padding, which MPS lacks.
    edge = 1 - 1 / torch.tensor([width, height], device=grid.device)
    x = nn.functional.grid_sample(pixels, grid.clamp(-edge, edge), align_corners=False)
    by_image = draws[..., None, None, None]
    saturation, contrast, brightness, warmth, cover, x0, y0, wide, tall = by_image[5:]
    grey = x.mean(1, keepdim=True)
    x = grey + (x - grey) * (0.9 + 0.5 * saturation)
    level = grey.mean((2, 3), keepdim=True)
    tint = torch.tensor([1.0, 0.0, -1.0], device=x.device).view(1, 3, 1, 1)
    x = level + (x - level) * (1 + 0.3 * contrast)
    x = x * (1 + 0.25 * brightness + 0.08 * warmth * tint)
    across, down = (torch.linspace(-1, 1, n, device=x.device) for n in (width, height))
    hidden = (
        (cover > 0.3)
        & ((across - x0).abs() < 0.35 + 0.2 * wide)
        & ((down[:, None] - y0).abs() < 0.35 + 0.2 * tall)
    )
    return torch.where(hidden, level, x).clamp(0, 1)


def blend(pixels: Tensor) -> Tensor:
    """New faces from few: most images are mixed with a neighbour, more so above or below a line."""
    batch, _, height, _ = pixels.shape
    chosen, above, below, line = torch.rand(4, batch, 1, 1, 1).to(pixels.device)
    down = torch.linspace(0, 1, height, device=pixels.device)[:, None]
    share = torch.lerp(above, below, ((down - 0.35 - 0.4 * line) * 25).sigmoid()) * (chosen < 0.75)
    return torch.lerp(pixels, pixels.roll(1, 0), share)
