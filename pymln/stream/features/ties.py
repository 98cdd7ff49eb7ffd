"""Columns that draw on the same values, such as a billing and a shipping country, may matter by being equal.

No test of one column at a time can say so briefly. Each such group gets an attribute that counts its equal pairs.
"""

from __future__ import annotations

from collections.abc import Sequence

from pymln.stream.features.attributes import Attribute

_FEWEST_VALUES = 3  # flags share their values without being alike
_LARGEST_GROUP = 8
_MOST_COMPARED = 256  # attributes


def new_ties(attributes: Sequence[Attribute]) -> list[Attribute]:
    """For the groups that the values so far show, and that have no attribute yet."""
    counted = [attribute.columns for attribute in attributes if attribute.reading == "ties"]
    found = []
    for group in _groups(attributes):
        columns, names = [member.columns[0] for member in group], [member.name for member in group]
        if 2 <= len(group) <= _LARGEST_GROUP and columns not in counted:
            found.append(Attribute(f"{names[0]}_ties", columns, "ties", group[0].spelling, names))
    return found


def _groups(attributes: Sequence[Attribute]) -> list[list[Attribute]]:
    plain = [a for a in attributes if a.reading in ("text", "integer") and len(a.values) >= _FEWEST_VALUES]
    groups: list[list[Attribute]] = []
    for attribute in plain[:_MOST_COMPARED]:
        home = next((group for group in groups if _share_most_values(group[0], attribute)), None)
        if home is None:
            groups.append([attribute])
        else:
            home.append(attribute)
    return groups


def _share_most_values(first: Attribute, second: Attribute) -> bool:
    shared = first.values.keys() & second.values.keys()
    return 2 * len(shared) > max(len(first.values), len(second.values))
