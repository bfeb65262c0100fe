"""`fairverify embed` beside a plain loop on the LFW photos; and scoring embeddings at full size."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


def plain_loop(model, detector, photos, out):
    """What an engineer would write with OpenCV and onnxruntime, on one thread."""
    import cv2
    import onnxruntime

    from fairverify.faces.alignment import LANDMARKS

    cv2.setNumThreads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    finder = cv2.FaceDetectorYN.create(detector, "", (250, 250), 0.5)
    paths, vectors = sorted(Path(photos).rglob("*.jpg")), []
    for path in paths:
        image = cv2.imread(str(path))
        _, faces = finder.detect(image)
        face = faces[np.abs(faces[:, :2] + faces[:, 2:4] / 2 - 125).sum(axis=1).argmin()]
        move, _ = cv2.estimateAffinePartial2D(face[4:14].reshape(5, 2), LANDMARKS, method=cv2.LMEDS)
        crop = (cv2.warpAffine(image, move, (112, 112))[..., ::-1] - MEAN) / STD
        pixels = crop.transpose(2, 0, 1)[None].astype(np.float32)
        vectors.append(session.run(None, {session.get_inputs()[0].name: pixels})[0][0])
    ids = [path.relative_to(photos).with_suffix("").as_posix() for path in paths]
    np.savez(out, ids=ids, embeddings=vectors)


def stating_its_input(model, out):
    """A copy on which `embed` makes no trial."""
    import onnx

    graph = onnx.load(model)
    notes = {"mean": MEAN, "std": STD, "bgr": False}
    onnx.helper.set_model_props(graph, {"fairverify": json.dumps(notes)})
    onnx.save(graph, out)
    return out


def main():
    import fairverify
    from faces import DATA, write_lfw_phase
    from harness import FAIRVERIFY, Targets, race, run_once, score_command, write_wide_phase

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    rounds, targets = parser.parse_args().rounds, Targets()
    model, detector = (
        DATA / "models" / name for name in ("MobileFaceNet.onnx", "yunet_n_dynamic.onnx")
    )
    with tempfile.TemporaryDirectory() as scratch:
        phase = write_lfw_phase(Path(scratch, "lfw"))
        photos, ours, theirs = phase / "images", phase / "ours.npz", phase / "plain.npz"
        stated = stating_its_input(model, phase / "stated.onnx")
        options = [photos, "--out", ours, "--detector", detector, "--force"]
        given = ["--mean", ",".join(map(str, MEAN)), "--std", ",".join(map(str, STD))]
        embed, auto = ([*FAIRVERIFY, "embed", file, *options] for file in (stated, model))
        one_core = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
        commands = {
            "plain": [
                *one_core,
                sys.executable,
                __file__,
                "plain",
                model,
                detector,
                photos,
                theirs,
            ],
            "one": one_core + embed,
            "two": [*embed, "--workers", 2],
            "checked": [*auto, *given, "--workers", 2],
            "auto": [*auto, "--workers", 2],
        }
        took = {name: seconds for name, (seconds, _) in race(commands, rounds).items()}
        print("seconds for 3,318 photos:", ", ".join(f"{k} {v:.1f}" for k, v in took.items()))
        targets.check("speed on one core / plain", took["plain"] / took["one"], at_least=1)
        targets.check("speed on two cores / plain", took["plain"] / took["two"], at_least=1.5)
        for name in ("checked", "auto"):
            targets.check(f"time, {name} / with no trial", took[name] / took["two"], at_most=1.25)
        for name, path in (("embed", ours), ("plain", theirs)):
            print(f"AUC, {name}: {fairverify.score(path, phase).accuracy:.5f}")
        reference = write_wide_phase(wide := Path(scratch, "wide"))
        vectors = np.random.default_rng(0).standard_normal((35_000, 512), np.float32)
        np.savez(wide / "embeddings.npz", ids=reference.images.ids, embeddings=vectors)
        seconds, megabytes = run_once(score_command(wide, file="embeddings.npz"))
        targets.check(
            f"a million pairs of 35,000 vectors ({seconds:.1f} s), MB", megabytes, at_most=700
        )
    targets.finish()


if __name__ == "__main__":
    plain_loop(*sys.argv[2:]) if sys.argv[1:2] == ["plain"] else main()
