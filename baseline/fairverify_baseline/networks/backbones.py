"""The architectures that published face weights need. Layer names follow those files."""

from collections import OrderedDict
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from fairverify import FairverifyError
from fairverify.faces.preprocessing import PRESETS, VGGFACE2, Preprocessing, Preset

IMAGENET = "timm/resnet50.a1_in1k"
# By the width of the first layer: our name, and timm's for the network.
EDGEFACE = {
    24: ("edgeface_xxs", "edgenext_xx_small"),
    32: ("edgeface_xs", "edgenext_x_small"),
    48: ("edgeface_s", "edgenext_small"),
    80: ("edgeface_base", "edgenext_base"),
}
# The blocks in each stage of arcface_torch's networks, by the depth that they are named for.
IRESNET = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 14, 3),
    100: (3, 13, 30, 3),
    200: (6, 26, 60, 6),
    2060: (3, 128, 896, 3),
}
FACE_INPUTS = {
    "vggface2": Preset(replace(VGGFACE2, bgr=True), size=224, zoom=0.75),
    "inception": PRESETS["facenet"],
    **{f"iresnet{depth}": PRESETS["insightface"] for depth in IRESNET},
    **{f"magface{depth}": PRESETS["magface"] for depth in IRESNET},
    **{name: PRESETS["edgeface"] for name, _ in EDGEFACE.values()},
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
        self.conv2 = nn.Conv2d(width, width, 3, 1 + first, 1, bias=False)
        self.bn3, self.downsample = nn.BatchNorm2d(width), nn.Sequential()
        if first:
            shortcut = nn.Conv2d(before, width, 1, 2, bias=False)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(width))

    def forward(self, x: Tensor) -> Tensor:
        inner = self.prelu(self.bn2(self.conv1(self.bn1(x))))
        return self.bn3(self.conv2(inner)) + self.downsample(x)


def iresnet(depth: int, epsilon: float = 1e-5) -> nn.Module:
    """insightface's, from arcface_torch. MagFace's differs only in its batch norms' epsilon."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=nn.Conv2d(3, 64, 3, 1, 1, bias=False), bn1=nn.BatchNorm2d(64), prelu=nn.PReLU(64)
    )
    widths = ((64, 64), (64, 128), (128, 256), (256, 512))
    for stage, ((before, width), blocks) in enumerate(zip(widths, IRESNET[depth], strict=True), 1):
        layers[f"layer{stage}"] = nn.Sequential(
            *(_PreActivated(width if i else before, width, not i) for i in range(blocks))
        )
    layers.update(
        bn2=nn.BatchNorm2d(512),
        flatten=nn.Flatten(),
        fc=nn.Linear(512 * 7 * 7, 512),
        features=nn.BatchNorm1d(512),
    )
    network = nn.Sequential(layers)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.eps = epsilon
    return network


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


def _face_network(name: str) -> nn.Module:
    if name == "inception":
        from facenet_pytorch import InceptionResnetV1

        return InceptionResnetV1()
    if name == "vggface2":
        return vggface2_resnet50()
    if network := dict(EDGEFACE.values()).get(name):
        return timm_model(network, False, num_classes=512)
    depth = int(name.removeprefix("iresnet").removeprefix("magface"))
    return iresnet(depth, 2e-5 if name.startswith("magface") else 1e-5)


def build_backbone(name: str, pretrained: bool = False) -> tuple[nn.Module, Preset]:
    if name not in FACE_INPUTS:
        model = timm_model(name, pretrained, num_classes=0)
        mean, std = (tuple(255 * x for x in model.pretrained_cfg[key]) for key in ("mean", "std"))
        return model, Preset(Preprocessing(mean, std))
    if pretrained:
        raise FairverifyError(f"The {name} backbone needs its weights. Give them with --weights.")
    return _face_network(name), FACE_INPUTS[name]
