"""The architectures that published face weights need. Layer names follow those files."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from fairverify import FairverifyError

IMAGENET = "timm/resnet50.a1_in1k"
# By the width of the first layer: our name, and timm's for the network.
EDGEFACE = {
    24: ("edgeface_xxs", "edgenext_xx_small"),
    32: ("edgeface_xs", "edgenext_x_small"),
    48: ("edgeface_s", "edgenext_small"),
    80: ("edgeface_base", "edgenext_base"),
}


@dataclass(frozen=True)
class Input:
    """What a backbone expects: (pixels from 0 to 255, less `mean`) / `scale`."""

    size: int
    zoom: float
    mean: tuple[float, ...]
    scale: tuple[float, ...] = (1, 1, 1)
    bgr: bool = False


FACE_INPUTS = {
    "vggface2": Input(224, 0.75, (91.4953, 103.8827, 131.0912), bgr=True),
    "iresnet50": Input(112, 1.0, (127.5,) * 3, (127.5,) * 3),
    "inception": Input(160, 0.9, (127.5,) * 3, (128,) * 3),
    **dict.fromkeys(
        (name for name, _ in EDGEFACE.values()), Input(112, 1.0, (127.5,) * 3, (127.5,) * 3)
    ),
}


def vggface2_resnet50() -> nn.Module:
    """Caffe's ResNet-50. torchvision's takes the same weights, but computes something else."""
    from torchvision.models import resnet50

    model = resnet50()
    model.maxpool = nn.MaxPool2d(3, stride=2, padding=0, ceil_mode=True)
    for stage in (model.layer2, model.layer3, model.layer4):
        stage[0].conv1.stride, stage[0].conv2.stride = (2, 2), (1, 1)
    model.fc = nn.Identity()
    return model


class _PreActivated(nn.Module):
    """IResNet's residual block. The first of a stage halves the resolution."""

    def __init__(self, before: int, width: int, first: bool) -> None:
        super().__init__()
        self.bn1 = nn.BatchNorm2d(before)
        self.conv1, self.bn2 = nn.Conv2d(before, width, 3, 1, 1, bias=False), nn.BatchNorm2d(width)
        self.prelu = nn.PReLU(width)
        self.conv2, self.bn3 = (
            nn.Conv2d(width, width, 3, 1 + first, 1, bias=False),
            nn.BatchNorm2d(width),
        )
        shortcut = (
            (nn.Conv2d(before, width, 1, 2, bias=False), nn.BatchNorm2d(width)) if first else ()
        )
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x: Tensor) -> Tensor:
        inner = self.prelu(self.bn2(self.conv1(self.bn1(x))))
        return self.bn3(self.conv2(inner)) + self.downsample(x)


def iresnet50() -> nn.Module:
    """insightface's arcface_torch r50."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=nn.Conv2d(3, 64, 3, 1, 1, bias=False), bn1=nn.BatchNorm2d(64), prelu=nn.PReLU(64)
    )
    for stage, (before, width, depth) in enumerate(
        ((64, 64, 3), (64, 128, 4), (128, 256, 14), (256, 512, 3)), 1
    ):
        layers[f"layer{stage}"] = nn.Sequential(
            *(_PreActivated(width if i else before, width, not i) for i in range(depth))
        )
    layers.update(
        bn2=nn.BatchNorm2d(512),
        flatten=nn.Flatten(),
        fc=nn.Linear(512 * 7 * 7, 512),
        features=nn.BatchNorm1d(512),
    )
    return nn.Sequential(layers)


def timm_model(name: str, pretrained: bool, **options: object) -> Any:
    import timm

    # Only registered names: timm would follow others to a hub or a folder.
    if ":" in name or not timm.is_model(name := name.removeprefix("timm/")):
        raise FairverifyError(f"timm has no model {name!r}. Try {IMAGENET}.")
    try:
        return timm.create_model(name, pretrained=pretrained, **options)  # type: ignore[arg-type]
    except Exception as problem:  # the hub's client raises many kinds
        raise FairverifyError(
            f"Cannot get ImageNet's weights for timm/{name} ({type(problem).__name__}). They come "
            f"from https://huggingface.co/timm/{name}, so check the network. Without it, the "
            "baseline takes that page's model.safetensors as --weights."
        ) from None


def build_backbone(name: str, pretrained: bool = False) -> tuple[nn.Module, Input]:
    if pretrained and name in FACE_INPUTS:
        raise FairverifyError(f"The {name} backbone needs its weights. Give them with --weights.")
    if name == "inception":
        from facenet_pytorch import InceptionResnetV1

        return InceptionResnetV1(), FACE_INPUTS[name]
    if name in FACE_INPUTS:
        if network := dict(EDGEFACE.values()).get(name):
            return timm_model(network, False, num_classes=512), FACE_INPUTS[name]
        return vggface2_resnet50() if name == "vggface2" else iresnet50(), FACE_INPUTS[name]
    model = timm_model(name, pretrained, num_classes=0)
    mean, scale = (
        tuple(255 * value for value in model.pretrained_cfg[key]) for key in ("mean", "std")
    )
    return model, Input(112, 1.0, mean, scale)
