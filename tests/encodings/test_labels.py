"""The label encodings: worked examples, round trips and repairs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from constrained_dpsg import Arc, InputError, codec, read
from constrained_dpsg.encodings.labels import LABELLINGS
from constrained_dpsg.encodings.labels.repair import as_tree
from constrained_dpsg.structures import STRUCTURES
from tests.support import DATA, needs_data

PLANE_BASED = ["brackets", "4k-bit", "6k-bit"]
EXAMPLE = [
    Arc(*arc)
    for arc in [
        (2, 1, "a"),
        (4, 1, "b"),
        (0, 2, "root"),
        (4, 3, "c"),
        (2, 4, "d"),
        (5, 4, "e"),
        (3, 5, "f"),
    ]
]
RELATIONS = "a|b root c d|e f _"


@st.composite
def graphs(draw, labels=("a", "b", "NULL", "_", "x|y+z", "% ")):
    length = draw(st.integers(1, 8))
    arcs = st.builds(Arc, st.integers(0, length), st.integers(1, length), st.sampled_from(labels))
    return length, {arc for arc in draw(st.lists(arcs, max_size=25)) if arc.head != arc.dependent}


@pytest.mark.parametrize(
    ("name", "k", "labels", "relations"),
    [
        ("absolute", None, "2,4 0 4 2,5 3 _", RELATIONS),
        ("relative", None, "+1,+3 -2 +1 -2,+1 -2 _", RELATIONS),
        ("brackets", 2, r"<< \>/ </* \\>< \>* _", RELATIONS),
        (
            "4k-bit",
            2,
            "01000101 11111101 01001101 11110110 11011111 11001100",
            "a|b root|NULL NULL|c d|e f|NULL NULL",
        ),
        (
            "6k-bit",
            2,
            "000110000110 111001000000 000110001000 110111000001 000001110000 000000000000",
            RELATIONS,
        ),
    ],
)
def test_the_worked_example(name, k, labels, relations):
    assert codec(name, k).encode(6, EXAMPLE) == (labels.split(), relations.split(), [])
    assert codec(name, k).decode(labels.split(), relations.split()) == (EXAMPLE, 0)


def test_an_arc_that_does_not_fit_is_named():
    labels, _, lost = codec("brackets", 1).encode(6, EXAMPLE)
    assert (labels[2], labels[4], lost) == ("<", "\\", [(3, 5, "f")])
    with pytest.raises(InputError, match="3->5 f"):
        codec("brackets", 1).serialize("abcdef", EXAMPLE)


@pytest.mark.parametrize("name", LABELLINGS)
@given(graphs(), st.integers(1, 9))
def test_each_arc_comes_back_or_is_reported(name, graph, k):
    length, arcs = graph
    labelling = codec(name, k if name in PLANE_BASED else None)
    labels, relations, lost = labelling.encode(length, arcs)
    decoded, repairs = labelling.decode(labels, relations)
    assert (sorted(decoded + lost), repairs) == (sorted(arcs), 0)
    roomy = codec(name, 25 if name in PLANE_BASED else None)
    assert set(roomy.deserialize("w" * length, roomy.serialize("w" * length, arcs))) == arcs


@pytest.mark.parametrize("name", PLANE_BASED)
@given(graphs())
def test_planes_are_those_of_plain_first_fit(name, graph):
    def conflict(one, other):
        (a, b), (c, d) = sorted([sorted(one), sorted(other)])
        same_way, same_word = (one[0] < one[1]) == (other[0] < other[1]), one[1] == other[1]
        shared = {"brackets": False, "4k-bit": same_word, "6k-bit": same_word and same_way}[name]
        return shared or (same_way and a < c < b < d)

    pairs, planes = {arc[:2] for arc in graph[1]}, []
    for pair in sorted(pairs, key=lambda p: p[::-1] if name == "brackets" else (*sorted(p), p[1])):
        free = [plane for plane in planes if not any(conflict(pair, old) for old in plane)]
        free[0].add(pair) if free else planes.append({pair})
    fixed = name != "brackets"
    planes = planes[:fixed] + sorted(planes[fixed:], key=len, reverse=True)
    assert list(map(set, codec(name).assign(pairs))) == planes


@pytest.mark.parametrize(
    ("name", "labels", "relations", "arcs", "repairs"),
    [
        ("absolute", "2,7 0", "a root", [(2, 1, "a"), (0, 2, "root")], 1),
        ("relative", "+1,+1 -5", "a _", [(2, 1, "a")], 2),
        ("brackets", r"\> >", "root a", [(0, 1, "root"), (0, 2, "a")], 1),
        ("brackets", r"<// >", "_ a", [(1, 2, "a")], 2),
        ("brackets", "> /", "_ a", [(0, 1, "root")], 3),
        ("6k-bit", "000100 000001", "a _", [(2, 1, "a")], 1),
        ("4k-bit", "1111 1101", "root NULL", [(0, 1, "root")], 2),
    ],
)
def test_repairs(name, labels, relations, arcs, repairs):
    assert codec(name).decode(labels.split(), relations.split()) == (arcs, repairs)


@pytest.mark.parametrize("name", LABELLINGS)
@given(
    st.lists(
        st.text("01,+-<>/\\*_", max_size=6) | st.text("01", min_size=12, max_size=12), max_size=5
    )
)
def test_any_labels_give_arcs_or_an_input_error(name, labels):
    try:
        arcs, _ = codec(name).decode(labels, ["a"] * len(labels))
    except InputError:
        return
    assert not STRUCTURES["graph"].definition.faults(len(labels), arcs)


@given(graphs())
def test_tree_repair_gives_a_tree_and_leaves_one_alone(graph):
    tree, _ = as_tree(graph[0], sorted(graph[1]))
    assert not STRUCTURES["tree"].definition.faults(graph[0], tree)
    assert as_tree(graph[0], tree) == (tree, 0)


def test_tree_repair_takes_the_nearest_head():
    arcs = [Arc(2, 1, "a"), Arc(1, 2, "b"), Arc(0, 3, "root"), Arc(0, 4, "root")]
    assert as_tree(4, arcs) == ([(2, 1, "a"), (3, 2, "dep"), (0, 3, "root"), (3, 4, "dep")], 4)


@needs_data
@pytest.mark.parametrize(
    ("name", "shares"),
    [("brackets", [87.61, 99.95]), ("4k-bit", [65.97, 95.35]), ("6k-bit", [74.26, 97.35])],
)
def test_coverage_on_ewt(name, shares):
    dev = list(read(DATA / "ud" / "en_ewt" / "dev.conllu.gz"))
    for k, share in enumerate(shares, 1):
        whole = sum(not codec(name, k).encode(len(s), s.enhanced).lost for s in dev)
        assert round(100 * whole / len(dev), 2) == share
