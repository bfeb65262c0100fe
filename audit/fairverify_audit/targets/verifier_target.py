"""A face verifier as a classifier of pairs, at a threshold that is set on dev.

A pair's first image is the one that is perturbed and explained. Its second is enrolled.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from fairverify import Reference
from fairverify.encoding import to_json
from fairverify.faces.cropping import Framing
from fairverify.io.annotations import Annotations
from fairverify.io.paths import PHASES, Kit
from fairverify.metrics.arrays import Array, rank_within
from fairverify.metrics.placements import Placements
from fairverify.metrics.rates import Curve
from fairverify.scoring.assessment import assess_entry, with_intervals, with_rates
from fairverify.scoring.sections import in_words
from fairverify.scoring.submission import Predictions
from fairverify_baseline.networks.inference import for_inference
from fairverify_baseline.networks.pairs import pair_scores
from fairverify_baseline.networks.running import embed_crops
from fairverify_baseline.runtime.crops import Crops, crop_split, require_images
from fairverify_baseline.runtime.devices import Device
from fairverify_baseline.training.loop import weights_digest

from ..scoring.budgets import Budgets
from ..scoring.catalogue import UNKNOWN_MEMBERS
from .cases import Cases, Membership, UndefinedError, balanced_sample, halves, matched
from .classifier import outputs
from .substitute import fit_substitute

_PHOTOS_PER_PERSON = 3


class PairClassifier(nn.Module):
    """Logits for (different, same), against one enrolled embedding for each row."""

    def __init__(self, model: nn.Module, enrolled: Tensor, threshold: float, slope: float) -> None:
        super().__init__()
        self.model, self.enrolled, self.threshold, self.slope = model, enrolled, threshold, slope

    def forward(self, x: Tensor) -> Tensor:
        enrolled = self.enrolled.repeat(len(x) // len(self.enrolled), 1)  # x may be several copies
        cosine = (nn.functional.normalize(self.model(x), dim=1) * enrolled).sum(1, keepdim=True)
        half = self.slope * (cosine - self.threshold) / 2
        return torch.cat([-half, half], 1)


def equal_error_threshold(positive: Array, scores: Array) -> float:
    """Midway between the two scores at which the error rates cross."""
    placements = Placements.of(positive, scores)
    level = Curve.of(placements.positives, placements.negatives).crossing
    return float(placements.values[level - 1 : level + 1].mean())


def even_rows(positive: Array, group: Array) -> Array:
    """Pairs of which half are positive in each group; or all, if half of them are as it is.

    Accuracy, precision and parity would otherwise measure the list's shares, and not the model.
    """
    if 2 * positive.sum() == len(positive):
        return np.arange(len(positive))
    rows = np.random.default_rng(0).permutation(len(positive))
    cell = (2 * (group + 1) + positive)[rows]
    fewer = np.bincount(cell, minlength=2 * (group.max() + 2)).reshape(-1, 2).min(axis=1)
    return np.sort(rows[rank_within(cell) < fewer[cell // 2]])


@dataclass(frozen=True)
class _Split:
    images: Annotations
    crops: Crops

    @cached_property
    def people(self) -> list[Array]:
        """The readable images of each person who has at least two."""
        rows = np.flatnonzero(self.crops.usable)
        rows = rows[np.argsort(self.images.subjects.codes[rows], kind="stable")]
        parts = np.split(rows, np.flatnonzero(np.diff(self.images.subjects.codes[rows])) + 1)
        return [part for part in parts if len(part) > 1]

    def make_up(self) -> list[str]:
        """Each person's group and number of photos, which members and non-members must share."""
        groups = self.images.classes(self.images.protocol.protected)
        names = [*groups.labels, ""]
        return [
            f"{names[groups.codes[own[0]]]}/{min(len(own), _PHOTOS_PER_PERSON)}"
            for own in self.people
        ]


class VerifierTarget:
    def __init__(
        self,
        model: nn.Module,
        kit: Kit,
        framing: Framing,
        device: Device,
        members_known: bool = False,
        digest: str = "",
    ) -> None:
        """`digest` names a model whose weights torch cannot see."""
        require_images(kit)
        self.device, self._digest = device, digest or weights_digest(model)
        if framing.alignment:
            self._digest += f"-{framing.alignment}"
        self.members_known = members_known
        self.phases: dict[str, Reference] = {
            phase: Reference.load_with_groups(kit.reference(phase)) for phase in PHASES
        }
        annotations = {"train": Annotations.load(kit.training_annotations)} | {
            phase: reference.images for phase, reference in self.phases.items()
        }
        self.splits = {
            name: _Split(images, crop_split(kit, name, images, framing, device))
            for name, images in annotations.items()
        }
        crops = self.splits["dev"].crops
        self.model = for_inference(model, device, crops.load(np.flatnonzero(crops.usable)[:4]))
        self.vectors = {phase: self._embed_all(self.model, phase) for phase in self.phases}
        self.scores = {
            phase: pair_scores(self.vectors[phase], self.phases[phase].template)
            for phase in self.phases
        }
        self.even = {
            phase: even_rows(own.design.positive, own.design.group)
            for phase, own in self.phases.items()
        }
        positive, scores = self.phases["dev"].design.positive, self.scores["dev"]
        self.threshold = equal_error_threshold(positive, scores)
        positive, scores = positive[self.even["dev"]], scores[self.even["dev"]]
        # Brier score and loss need probabilities, so fit a logistic curve through the threshold.
        spread = scores.std() or 1
        curve = LogisticRegression(fit_intercept=False).fit(
            (scores[:, None] - self.threshold) / spread, positive
        )
        self.slope = max(float(curve.coef_[0, 0]), 1e-3) / float(spread)

    def _embed(self, model: nn.Module, split: str, rows: Array) -> Array:
        found = outputs(model, self.splits[split].crops.load, rows, self.device)
        return nn.functional.normalize(torch.from_numpy(found), dim=1).numpy()

    def _embed_all(self, model: nn.Module, split: str) -> Array:
        return embed_crops(model, self.splits[split].crops, self.device)

    def facts(self) -> dict[str, Any]:
        test = self.phases["test"]
        crops = self.splits["test"].crops.digest()
        found = with_rates(
            with_intervals(assess_entry(Predictions(self.scores["test"], []), test), 0)
        ).assessment
        return {
            "kind": "verifier",
            "rates": to_json(found.rates),
            "findings": to_json([words] if (words := in_words(found)) else []),
            "gaps": to_json(found.gaps),
            **(to_json(found.worst_group) or {}),
            "members_known": self.members_known,
            "classes": ["different people", "same person"],
            "groups": test.design.group_names,
            "test_size": len(test),
            "fingerprint": f"{self._digest}-{crops}-{test.signature.rpartition(':')[2]}",
            "threshold": self.threshold,
            "challenge": to_json(found.scores),
        }

    def decisions(self) -> tuple[Array, Array, Array]:
        design = self.phases["test"].design
        grouped = self.even["test"][design.group[self.even["test"]] >= 0]
        return (
            design.positive[grouped].astype(int),
            (self.scores["test"] > self.threshold)[grouped].astype(int),
            design.group[grouped],
        )

    def cases(self, size: int, rng: np.random.Generator) -> Cases:
        test, crops = self.phases["test"], self.splits["test"].crops
        pairs, subjects = test.template, test.images.subjects.codes
        usable = np.flatnonzero(
            (test.design.group >= 0) & crops.usable[pairs.first] & crops.usable[pairs.second]
        )
        chosen = usable[
            balanced_sample(2 * test.design.group[usable] + test.design.positive[usable], size, rng)
        ]
        probes, enrolled = pairs.first[chosen], pairs.second[chosen]
        strangers = np.array(
            [
                rng.choice(np.flatnonzero(crops.usable & (subjects != subjects[image])))
                for image in enrolled
            ]
        )

        def against(images: Array) -> nn.Module:
            vectors = torch.from_numpy(self.vectors["test"][images]).to(self.device.device)
            return PairClassifier(self.model, vectors, self.threshold, self.slope).eval()

        labels = test.design.positive[chosen].astype(np.int64)
        return Cases(
            lambda rows: crops.load(probes[rows]),
            labels,
            2,
            lambda rows: against(enrolled[rows]),
            self.device,
            lambda rows: against(strangers[rows]),
        )

    def membership(
        self, shadow: bool, budgets: Budgets, rng: np.random.Generator
    ) -> tuple[Membership, Membership]:
        """A member is a person who was trained on. Such a person's photos lie closer together."""
        if not self.members_known:
            raise UndefinedError(UNKNOWN_MEMBERS)
        people = [
            (name, rng.permutation(own)[:_PHOTOS_PER_PERSON])
            for name, split in self.splits.items()
            for own in split.people
        ]
        cells = np.unique(
            [kind for split in self.splits.values() for kind in split.make_up()],
            return_inverse=True,
        )[1]
        train, dev, test = (
            np.flatnonzero([home == name for home, _ in people]) for name in self.splits
        )
        size = max(budgets.privacy_images // _PHOTOS_PER_PERSON, 2)

        def seen(samples: tuple[Array, Array], model: nn.Module) -> Membership:
            def features(chosen: Array) -> Array:
                photos = [people[person][1] for person in chosen]
                vectors = self._embed(model, people[chosen[0]][0], np.concatenate(photos))
                cosines = [
                    (own @ own.T)[np.triu_indices(len(own), 1)]
                    for own in np.split(vectors, np.cumsum(list(map(len, photos)))[:-1])
                ]
                return np.array([[own.mean(), own.min(), own.max()] for own in cosines])

            return Membership(*map(features, samples))

        leaked, hidden = halves(train, rng)
        unknown = seen(matched(hidden, test, cells, size, rng), self.model)
        if not shadow:
            return seen(matched(leaked, dev, cells, size, rng), self.model), unknown
        inside, outside = matched(*halves(dev, rng), cells, size, rng)
        photos = [people[person][1] for person in inside]
        identity = torch.from_numpy(np.repeat(np.arange(len(photos)), list(map(len, photos))))
        model = fit_substitute(
            self.splits["dev"].crops.load,
            np.concatenate(photos),
            identity,
            len(photos),
            budgets,
            self.device,
            rng,
        )
        model.network.reset_classifier(0)  # its features are the shadow embedding
        return seen((inside, outside), model), unknown

    def extraction(self, shadow: bool, budgets: Budgets, rng: np.random.Generator) -> float:
        """A student learns to give the same embeddings, and gets its own threshold on dev."""
        split = "dev" if shadow else "train"
        crops, queries = (
            self.splits[split].crops,
            min(budgets.privacy_images, int(self.splits["dev"].crops.usable.sum())),
        )
        rows = rng.permutation(np.flatnonzero(crops.usable))[:queries]
        answers = torch.from_numpy(self._embed(self.model, split, rows))
        student = fit_substitute(
            crops.load,
            rows,
            answers,
            answers.shape[1],
            budgets,
            self.device,
            rng,
            lambda found, wanted: 1 - nn.functional.cosine_similarity(found, wanted).mean(),
        )
        dev, test = (
            pair_scores(self._embed_all(student, name), phase.template)
            for name, phase in self.phases.items()
        )
        threshold = equal_error_threshold(self.phases["dev"].design.positive, dev)
        is_right = (test > threshold) == self.phases["test"].design.positive
        return float(is_right[self.even["test"]].mean())
