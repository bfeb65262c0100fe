"""How often `--preprocess auto` finds a real model's preprocessing, in each usual form."""

import argparse
import contextlib
import io
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import fairverify
from faces import DATA, lfw
from fairverify.importing.lfw import import_lfw
from harness import Targets

IMAGENET = {"mean": (123.675, 116.28, 103.53), "std": (58.395, 57.12, 57.375)}
SIGNED = {"mean": 127.5, "std": 127.5}
RANGES = {"0 to 255": (0, 1), "0 to 1": (0, 255), "-1 to 1": (127.5, 127.5)}
SAME = 0.999
# People, photos of each, and whether folders say who they are.
CASES = {
    "known": (32, 2, True),
    "unknown": (32, 2, False),
    "few-photos": (16, 1, False),
    "few-people": (4, 8, False),
}


def wrapped(path, out, inside, takes, bgr=False, channels_last=False, half=False):
    """The model behind another input. A convolution does the scaling, so the graph shows none."""
    model, order = onnx.load(path), [2, 1, 0] if bgr else [0, 1, 2]
    graph, inner = model.graph, model.graph.input[0]
    mean, std = (np.broadcast_to(inside[key], 3) for key in ("mean", "std"))
    weights = (np.eye(3)[order] * takes[1] / std[:, None])[..., None, None]
    for name, values in (("gain", weights), ("bias", (takes[0] - mean) / std)):
        graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
    steps = [
        helper.make_node("Cast", ["photo"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node(
            "Transpose", ["floats"], ["planes"], perm=[0, 3, 1, 2] if channels_last else range(4)
        ),
        helper.make_node("Conv", ["planes", "gain", "bias"], [inner.name]),
    ]
    for step in reversed(steps):
        graph.node.insert(0, step)
    graph.input.remove(inner)
    shape = [1, 112, 112, 3] if channels_last else [1, 3, 112, 112]
    kind = TensorProto.FLOAT16 if half else TensorProto.FLOAT
    graph.input.insert(0, helper.make_tensor_value_info("photo", kind, shape))
    onnx.save(model, out)
    return out


def edgeface(out):
    import torch

    from fairverify_baseline.networks.model import Embedder

    network = Embedder.published(DATA / "models/edgeface_xs_q.pt").backbone
    torch.onnx.export(network, (torch.zeros(1, 3, 112, 112),), out, dynamo=False)
    return out


def families(folder):
    """For each real model: its file, its right options, and its forms."""
    path, edge = DATA / "models/MobileFaceNet.onnx", edgeface(folder / "edgeface.onnx")
    forms = {"MobileFaceNet": path}
    shapes = [(name, {"bgr": bgr}) for name in RANGES for bgr in (False, True)]
    shapes += [("-1 to 1", {"channels_last": True}), ("0 to 1", {"half": True})]
    for name, options in shapes:
        title = ", ".join([name, *(key for key in options if options[key])])
        forms[title] = wrapped(
            path, folder / f"{len(forms)}.onnx", IMAGENET, RANGES[name], **options
        )
    return [(path, IMAGENET, forms), (edge, SIGNED, {"EdgeFace": edge})]


def write_sample(photos, out, people, each, is_known, rng):
    """A folder for each person or, where they are not to be known, one for all."""
    images = lfw()
    codes = images.subjects.codes
    for person in rng.choice(np.flatnonzero(np.bincount(codes) >= each), people, replace=False):
        for row in rng.permutation(np.flatnonzero(codes == person))[:each]:
            link = out / (f"{person}/{row}.jpg" if is_known else f"{row}.jpg")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(photos / f"{images.ids[row]}.jpg")
    return out


def embed(model, photos, **options):
    with contextlib.redirect_stderr(io.StringIO()):
        detector = DATA / "models/face_detection_yunet_2023mar.onnx"
        return fairverify.embed(model, photos, detector=detector, **options)


def outcomes(models, sample):
    for path, options, forms in models:
        right = embed(path, sample, **options)
        yield "warned though right", "outdone" in right.to_dict()["doubts"]
        swapped = embed(path, sample, bgr=True, **options)
        yield "warned of swapped channels", "outdone" in swapped.to_dict()["doubts"]
        for name, form in forms.items():
            embedded = embed(form, sample)
            is_right = np.median((embedded.vectors * right.vectors).sum(axis=1)) >= SAME
            is_unsure = "guessed" in embedded.to_dict()["doubts"]
            yield from (("right", is_right), ("unsure", is_unsure))
            yield "wrong and not unsure", not (is_right or is_unsure)
            if not is_right:
                print(f"  {sample.name}: wrong for {name}{', and unsure' * is_unsure}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options, targets = parser.parse_args(), Targets()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        import_lfw(DATA / "lfw", Path(scratch, "lfw"), binary_race=True)
        models, photos = families(Path(scratch)), Path(scratch, "lfw/images")
        for title in options.cases:
            shape = CASES[title]
            seen, total, rng = Counter(), Counter(), np.random.default_rng(0)
            for number in range(options.samples):
                sample = write_sample(photos, Path(scratch, title, str(number)), *shape, rng)
                for key, happened in outcomes(models, sample):
                    seen[key] += happened
                    total[key] += 1
            print(f"{title}: " + "; ".join(f"{key} {seen[key]} of {total[key]}" for key in total))
            if title == "known":
                targets.check("share of right choices", seen["right"] / total["right"], at_least=1)
            for key in ("wrong and not unsure", "warned though right"):
                targets.check(key, seen[key], at_most=0)
    targets.finish()


if __name__ == "__main__":
    main()
