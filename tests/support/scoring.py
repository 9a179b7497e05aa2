"""The scores by their definitions, on whole arrays."""

import numpy as np


def confusion(reference, predicted, classes):
    scored = (reference < classes) & (predicted < classes)
    pairs = reference[scored].astype(np.int64) * classes + predicted[scored]
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def class_scores(correct, reference, predicted):
    with np.errstate(invalid="ignore", divide="ignore"):
        missed, false = reference - correct, predicted - correct
        return {
            "precision": correct / predicted,
            "recall": correct / reference,
            "f1": correct / (correct + (missed + false) / 2),
            "iou": correct / (correct + missed + false),
        }


def matrix_scores(matrix):
    each = class_scores(matrix.diagonal(), matrix.sum(1), matrix.sum(0))
    held = matrix.sum(1) > 0
    return each, {
        "oa": matrix.trace() / matrix.sum(),
        "af": each["f1"][held].mean(),
        "miou": each["iou"][held].mean(),
    }


def around(array, radius, fill):
    """The array as seen from each offset within a disc."""
    padded, (height, width) = np.pad(array, radius, constant_values=fill), array.shape
    for y, x in np.ndindex(2 * radius + 1, 2 * radius + 1):
        if np.hypot(y - radius, x - radius) <= radius:
            yield padded[y : y + height, x : x + width]


def near_another_class(classes, radius):
    """-1 is no class."""
    near = np.zeros(classes.shape, bool)
    for other in around(classes, radius, -1):
        near |= (other != classes) & (other >= 0)
    return near & (classes >= 0)


def boundary_f1(reference, predicted, value, tolerance):
    edges = [near_another_class(classes, 1) & (classes == value) for classes in (reference, predicted)]
    if not near_another_class(reference, 1).any():
        return None
    if not (edges[0].any() and edges[1].any()):
        return 0.0 if edges[0].any() or edges[1].any() else None
    recall, precision = (
        np.logical_or.reduce(list(around(other, tolerance, False)))[own].mean()
        for own, other in (edges, edges[::-1])
    )
    return 2 * precision * recall / (precision + recall) if recall else 0.0


def high_frequency_ratios(reference, predicted, tolerance):
    def corners(array):
        even = array[: len(array) // 2 * 2, : array.shape[1] // 2 * 2]
        return np.array([even[y::2, x::2] for y in (0, 1) for x in (0, 1)])

    haar = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]]) / 2
    energy = np.tensordot(haar, corners(reference != predicted), 1) ** 2
    whole, near = corners(reference >= 0).all(0), corners(near_another_class(reference, tolerance)).any(0)
    places = {"all": whole, "near_boundaries": whole & near, "away_from_boundaries": whole & ~near}
    return {
        name: energy[1:, place].sum() / energy[:, place].sum() if energy[:, place].any() else None
        for name, place in places.items()
    }
