"""Dividing a network into the parts that are worth solving."""

from __future__ import annotations

import numpy as np

from pymln.grounding.network import Network


def relevant_part(network: Network, wanted_atoms: np.ndarray) -> np.ndarray:
    """The variables linked to a wanted atom, or to a hard clause, since any of those may hide a contradiction."""
    if wanted_atoms.all():
        return np.ones(network.n_vars, bool)
    component, count = network.components()
    relevant = np.zeros(count, bool)
    relevant[component[network.var_of[wanted_atoms]]] = True
    relevant[component[network.clause_variable()[network.n_soft :]]] = True
    return relevant[component]
