"""Putting every model on one scale, where unrelated texts have a cosine near 0.

To some models, such as e5, any two texts are 0.75 alike, because all their vectors share one large part. Taking that
part away lets one set of thresholds serve all models, and makes the signs in `nearest` tell vectors apart.
"""

import numpy

from contextui.recall.embedder import Vectors

# Stored vectors depend on everything here: a change needs a new `_FORMAT` in store/vectors.py.
UNRELATED = (
    "The ferry leaves the harbour at dawn.",
    "how long to boil an egg",
    "Interest rates rose again in the autumn, and lenders grew wary of small firms.",
    "She tuned the cello before the second movement.",
    "Why do cats purr?",
    "Rename the helper and update its callers",
    "Granite weathers slowly into sand and clay.",
    "The goalkeeper was sent off in extra time.",
    "cheap flights to Lisbon",
    "We agreed to postpone the meeting until everyone has read the proposal.",
    "A fever that lasts three days needs a doctor.",
    "Who built the Roman aqueducts?",
    "Prune the roses in late winter.",
    "The court dismissed the appeal with costs.",
    "wool socks",
    "The printer driver crashes when the tray is empty; restarting it helps for a while.",
    "Jupiter has dozens of moons.",
    "My grandmother taught me to play chess.",
    "What is the square root of a negative number?",
    "Replace the brake pads every other year.",
    "Heavy snow is expected in the north tonight.",
    "history of abstract painting",
    "The novel ends where it began, in an empty house by a lake.",
    "Voters go to the polls on Thursday.",
    "Add a dark theme to the settings page",
    "Bees find flowers by their ultraviolet patterns.",
    "When does the library close?",
    "The rent includes heating but not electricity.",
    "irregular verbs",
    "Thanks, that worked. I will write it down next time.",
    "Steel is an alloy of iron and carbon.",
    "Pupils sit their final exams in June.",
)
_AS_IT_IS, _WHOLLY = 0.1, 0.3
"""Mean cosines of those texts: up to the first nothing is taken away, and from the second all that they share."""


def shared_part(unrelated: Vectors) -> Vectors:
    """What to take from each of a model's vectors, given those that it makes of `UNRELATED`."""
    mean, count = unrelated.mean(axis=0), len(unrelated)
    cosine = (count * float(mean @ mean) - 1) / (count - 1)
    part: Vectors = mean * min(max((cosine - _AS_IT_IS) / (_WHOLLY - _AS_IT_IS), 0), 1)
    return part


def without(part: Vectors, vectors: Vectors) -> Vectors:
    rest = vectors - part
    unit: Vectors = rest / numpy.linalg.norm(rest, axis=-1, keepdims=True)
    return unit
