"""A face verifier as a classifier of pairs, at a threshold that is set on dev.

A pair's first image is the one that is perturbed and explained. Its second is enrolled.
"""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from fairverify import Reference
from fairverify.encoding import to_json
from fairverify.errors import Notice
from fairverify.faces.cropping import Framing
from fairverify.io.annotations import Annotations
from fairverify.io.paths import PHASES, Kit
from fairverify.metrics.arrays import Array, rank_within, rows_by_code
from fairverify.metrics.placements import Placements
from fairverify.metrics.rates import Curve
from fairverify.scoring.assessment import assess_entry, with_intervals, with_rates
from fairverify.scoring.sections import in_words
from fairverify.scoring.submission import Predictions
from fairverify_baseline.networks.inference import for_inference, pair_scores
from fairverify_baseline.networks.running import embed_crops
from fairverify_baseline.runtime.checkpoints import weights_digest
from fairverify_baseline.runtime.crops import crop_split, require_images
from fairverify_baseline.runtime.devices import Device

from ..scoring.results import AuditedModel, VerifierRates
from .cases import Candidates, Cases, TwoLogits, UndefinedError, balanced_sample
from .classifier import TrainingSet, outputs

_PHOTOS_PER_PERSON = 3
_ATTACKERS_SPLIT = {"shadow": "dev", "partial": "train"}


class PairClassifier(TwoLogits):
    """Logits for (different, same), against one enrolled embedding for each row."""

    def __init__(self, model: nn.Module, enrolled: Tensor, threshold: float, slope: float) -> None:
        super().__init__()
        self.model, self.enrolled, self.threshold, self.slope = model, enrolled, threshold, slope

    def forward(self, x: Tensor) -> Tensor:
        enrolled = self.enrolled.repeat(len(x) // len(self.enrolled), 1)  # x may be several copies
        cosine = (nn.functional.normalize(self.model(x), dim=1) * enrolled).sum(1, keepdim=True)
        return super().forward(self.slope * (cosine - self.threshold))


def equal_error_threshold(positive: Array, scores: Array) -> float:
    """Midway between the two scores at which the error rates cross."""
    placements = Placements.of(positive, scores)
    level = Curve.of(placements).crossing
    return float(placements.values[level - 1 : level + 1].mean())


def _slope(positive: Array, scores: Array, threshold: float) -> float:
    """Of a logistic curve through the threshold. The Brier score and loss need probabilities."""
    spread = scores.std() or 1
    leads = (scores[:, None] - threshold) / spread
    curve = LogisticRegression(fit_intercept=False).fit(leads, positive)
    return max(float(curve.coef_[0, 0]), 1e-3) / float(spread)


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


def _cosine_loss(embeddings: Tensor, wanted: Tensor) -> Tensor:
    return 1 - nn.functional.cosine_similarity(embeddings, wanted).mean()


class VerifierTarget:
    def __init__(
        self,
        model: nn.Module,
        kit: Kit,
        framing: Framing,
        members_known: bool,
        device: Device,
        digest: str = "",
    ) -> None:
        """`digest` names a model whose weights torch cannot see."""
        require_images(kit)
        self.device, self._digest = device, digest or weights_digest(model)
        if framing.alignment:
            self._digest += f"-{framing.alignment}"
        self.members_known = members_known
        self.warnings: list[Notice] = []
        self.phases = {phase: Reference.load_with_groups(kit.reference(phase)) for phase in PHASES}
        self.images = {"train": Annotations.load(kit.training_annotations)} | {
            phase: reference.images for phase, reference in self.phases.items()
        }
        self.crops = {
            split: crop_split(kit, split, images, framing, device)
            for split, images in self.images.items()
        }
        self.attackers_rows = {
            attacker: np.flatnonzero(self.crops[split].usable)
            for attacker, split in _ATTACKERS_SPLIT.items()
        }
        sample = self.crops["dev"].load(self.attackers_rows["shadow"][:4])
        self.model: nn.Module = for_inference(model, device, sample)
        dev, self.design = (self.phases[phase].design for phase in ("dev", "test"))
        _, dev_scores = self._compare(self.model, "dev")
        self.vectors, self.scores = self._compare(self.model, "test")
        self.threshold = equal_error_threshold(dev.positive, dev_scores)
        self.even = even_rows(self.design.positive, self.design.group)
        even = even_rows(dev.positive, dev.group)
        self.slope = _slope(dev.positive[even], dev_scores[even], self.threshold)
        rows = self.even[self.design.group[self.even] >= 0]
        truth, accepted = self.design.positive[rows], self.scores[rows] > self.threshold
        self.decisions = truth.astype(int), accepted.astype(int), self.design.group[rows]

    def _compare(self, model: nn.Module, phase: str) -> tuple[Array, Array]:
        """Each image's embedding, and each pair's score."""
        vectors = embed_crops(model, self.crops[phase], self.device)
        return vectors, pair_scores(vectors, self.phases[phase].template)

    def _embed(self, model: nn.Module, split: str, rows: Array) -> Array:
        vectors = outputs(model, self.crops[split].load, rows, self.device)
        return nn.functional.normalize(torch.from_numpy(vectors), dim=1).numpy()

    def describe(self) -> AuditedModel:
        test, crops = self.phases["test"], self.crops["test"]
        assessed = assess_entry(Predictions(self.scores, []), test)
        assessment = with_rates(with_intervals(assessed, 0)).assessment
        words = in_words(assessment)
        beside = {"challenge": assessment.scores, "findings": [words] if words else []}
        return AuditedModel(
            kind="verifier",
            classes=["different people", "same person"],
            groups=self.design.group_names,
            test_size=len(test),
            fingerprint=f"{self._digest}-{crops.digest()}-{test.signature.rpartition(':')[2]}",
            threshold=self.threshold,
            members_known=self.members_known,
            verifier=VerifierRates.of({"gaps": None} | to_json(assessment) | to_json(beside)),
        )

    def cases(self, size: int, rng: np.random.Generator) -> Cases:
        test, crops, design = self.phases["test"], self.crops["test"], self.design
        pairs, person, readable = test.template, test.images.subjects.codes, crops.usable
        rows = np.flatnonzero((design.group >= 0) & readable[pairs.first] & readable[pairs.second])
        chosen = rows[balanced_sample(2 * design.group[rows] + design.positive[rows], size, rng)]
        probes, enrolled = pairs.first[chosen], pairs.second[chosen]
        non_mates = np.array(
            [rng.choice(np.flatnonzero(readable & (person != person[image]))) for image in enrolled]
        )

        def against(images: Array) -> nn.Module:
            vectors = torch.from_numpy(self.vectors[images]).to(self.device.device)
            return PairClassifier(self.model, vectors, self.threshold, self.slope).eval()

        return Cases(
            lambda rows: crops.load(probes[rows]),
            design.positive[chosen].astype(np.int64),
            2,
            lambda rows: against(enrolled[rows]),
            self.device,
            lambda rows: against(non_mates[rows]),
        )

    def candidates(self, rng: np.random.Generator) -> Candidates:
        """A member is a person who was trained on. Such a person's photos lie closer together."""
        if not self.members_known:
            raise UndefinedError("the people that the model was trained on are not known")
        homes, photos, kinds = [], [], []  # of each person who has two readable images or more
        for split, images in self.images.items():
            groups = images.group_names()
            person = np.where(self.crops[split].usable, images.subjects.codes, -1)
            for rows in rows_by_code(person, person.max() + 1):
                if len(rows) > 1:
                    homes.append(split)
                    photos.append(rng.permutation(rows)[:_PHOTOS_PER_PERSON])
                    kinds.append(f"{groups[rows[0]]}/{len(photos[-1])}")

        def photos_of(chosen: Array) -> tuple[Array, Array]:
            """Their rows, and whose each is, counted from 0."""
            rows = [photos[person] for person in chosen]
            return np.concatenate(rows), np.repeat(np.arange(len(rows)), list(map(len, rows)))

        def observe(model: nn.Module, chosen: Array) -> Array:
            rows, owners = photos_of(chosen)
            vectors = self._embed(model, homes[chosen[0]], rows)
            sets = (vectors[part] for part in rows_by_code(owners, len(chosen)))
            cosines = ((mates @ mates.T)[np.triu_indices(len(mates), 1)] for mates in sets)
            return np.array([[mated.mean(), mated.min(), mated.max()] for mated in cosines])

        def labelled(chosen: Array) -> TrainingSet:
            images = self.crops["dev"].load
            return TrainingSet(images, *photos_of(chosen), len(chosen), for_features=True)

        _, cells = np.unique(kinds, return_inverse=True)
        splits = [np.flatnonzero(np.array(homes) == split) for split in self.images]
        return Candidates(splits, cells, _PHOTOS_PER_PERSON, observe, labelled)

    def answers(self, attacker: str, rows: Array) -> TrainingSet:
        split = _ATTACKERS_SPLIT[attacker]
        images, vectors = self.crops[split].load, self._embed(self.model, split, rows)
        return TrainingSet(images, rows, vectors, vectors.shape[1], _cosine_loss)

    def accuracy_of(self, copy: nn.Module) -> float:
        """The copy gets its own threshold on dev."""
        (_, dev), (_, test) = self._compare(copy, "dev"), self._compare(copy, "test")
        threshold = equal_error_threshold(self.phases["dev"].design.positive, dev)
        return float(((test > threshold) == self.design.positive)[self.even].mean())
