"""Bringing models from files of format version 1 up to date. Their scores stay as they were.

Version 1 stored neither the training images nor who was in them, which `remove` needs. So the gallery stands
in for the training set, and where a method needs its images, they are rebuilt from their features.
"""

from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.pipeline import Pipeline

from odvlab.linalg import Floats, unit_rows
from odvlab.methods import pictures
from odvlab.methods.apca.estimator import APCA
from odvlab.methods.apca.merged import MergedAPCA
from odvlab.methods.base import Recognizer
from odvlab.methods.gradients.subspaces import Subspaces
from odvlab.methods.gradients.warped import WarpedODV
from odvlab.methods.kernel import KernelEigenfaces, KernelFisherfaces
from odvlab.methods.linear import PRM
from odvlab.methods.odv.estimator import ODV
from odvlab.pixels import flattened_shape


def from_version_1(model: Any) -> None:
    """Give a freshly loaded `model`, which may be a pipeline, the attributes that version 2 added."""
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            from_version_1(step)
        _mark_preprocessing(model)
    elif isinstance(model, Recognizer):
        _upgrade(model)


def _upgrade(model: Recognizer) -> None:
    model.training_marks_, model.training_side_ = [], {}
    if model._keeps == "images":
        model.gallery_images_ = _rebuilt_gallery(model)
    if isinstance(model, ODV):  # It alone stored its training set.
        model.balance = False
    else:
        model._remember_training(model.gallery_people_, _side_labels(model))
    if isinstance(model, WarpedODV):
        model.precomputed = len(model.image_shape_) == 1
        model.cohort_, model.directions_ = _subspaces(model.cohort_), _subspaces(model.directions_) or None
    if len(model.image_shape_) == 1 and flattened_shape(model._kept_gallery()) is None:
        model.training_peak_ = None


def _subspaces(parts: Any) -> list[Subspaces]:
    """Version 1 stored each part's bare directions."""
    return [Subspaces.of(directions) for directions in parts or []]


def _rebuilt_gallery(model: Any) -> Floats:
    """Images (n, d) with the gallery's features. They are the originals where the file determines those."""
    if not isinstance(model, KernelEigenfaces | KernelFisherfaces):
        images = model.mean_ + model.gallery_ @ np.linalg.pinv(model.components_).T
        return _lengthened(images, model) if model.unit_length else images
    originals = model.centres_ + model.origin_
    features = model._encode(originals)
    images = model.origin_ + model.gallery_ @ np.linalg.lstsq(features, model.centres_, rcond=None)[0]
    nearest, distances = pairwise_distances_argmin_min(model.gallery_, features)
    trained = distances < 1e-5 * np.abs(features).max()
    images[trained] = originals[nearest[trained]]
    return images


def _lengthened(images: Floats, model: Any) -> Floats:
    """Make up the length that the projection lost, with noise that the `model`'s axes do not see.

    Scaling to length 1 would change the features, and a refit would then learn from that change.
    """
    seen = np.vstack([model.components_, model.mean_])
    # One direction disturbs a refit least. PRM magnifies every small axis, so it needs independent images.
    noise = np.random.default_rng(0).normal(
        size=(len(images) if isinstance(model, PRM) else 1, seen.shape[1])
    )
    unseen = unit_rows(noise - noise @ np.linalg.pinv(seen) @ seen)
    missing = np.sqrt(np.maximum(1 - np.square(images).sum(axis=1), 0))
    signs = (-1) ** np.arange(len(images))  # So that the noise says nothing of who is who.
    return images + (signs * missing)[:, None] * unseen


def _side_labels(model: Recognizer) -> dict[str, Any]:
    """The conditions were not stored. If a reference was named, each person's first image plays that part."""
    if not isinstance(model, APCA):
        return {}
    condition = None
    if model.reference is not None:
        condition = np.full(len(model.gallery_), None)
        condition[[own.start for own in model._person_slices()]] = model.reference
    return {"condition": condition} | ({"sets": None} if isinstance(model, MergedAPCA) else {})


def _mark_preprocessing(pipeline: Pipeline) -> None:
    """Find the marks that the first steps leave on any picture, so that the method can ask for them."""
    for position, (_, step) in enumerate(pipeline.steps):
        if isinstance(step, Recognizer):
            if position > 0 and step.training_peak_ is not None:
                noise = np.random.default_rng(0).random((4, *step.image_shape_))
                step.training_marks_ = pictures.shared_marks(pipeline[:position].transform(noise))
            return
        if hasattr(step, "aligner_"):  # From LocalGradients on, there are no pictures.
            return
