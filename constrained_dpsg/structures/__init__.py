"""Which graphs are legal, and which arcs may come next."""

from constrained_dpsg.errors import InputError
from constrained_dpsg.structures.base import Structure
from constrained_dpsg.structures.dag import Dag, RootedDag
from constrained_dpsg.structures.graph import Graph
from constrained_dpsg.structures.projective import Projective
from constrained_dpsg.structures.rooted import Rooted
from constrained_dpsg.structures.tree import Tree

__all__ = ["STRUCTURES", "Structure", "structure_named"]

STRUCTURES: dict[str, type[Structure]] = {
    structure.name: structure for structure in (Tree, Projective, Dag, RootedDag, Rooted, Graph)
}


def structure_named(name: str) -> type[Structure]:
    """A structure such as "tree", or its reference version, "networkx:tree"."""
    plain = name.removeprefix("networkx:")
    if plain not in STRUCTURES:
        raise InputError(f"unknown structure {name!r}; choose from {', '.join(STRUCTURES)}")
    if plain == name:
        return STRUCTURES[name]
    from constrained_dpsg.structures.reference import reference_for

    return reference_for(STRUCTURES[plain])
