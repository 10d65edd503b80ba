import pytest
from hypothesis import given
from hypothesis import strategies as st

from constrained_dpsg import Arc, InputError
from constrained_dpsg.encodings.dpsg_text import deserialize, serialize

tricky = st.sampled_from(["very", "[SPT]", "[NO]", "no", "1", "a b", "%20", "SPT", "NO", "[root]"])
texts = tricky | st.text(min_size=1)


@st.composite
def graphs(draw):
    forms = draw(st.lists(st.just("very") | texts, max_size=8))
    order = draw(st.permutations(range(1, len(forms) + 1)))
    kind = draw(st.sampled_from(["tree", "dag", "cyclic"]))
    arcs = set()
    for rank, word in enumerate(order):
        heads = [h for h in order if h != word] if kind == "cyclic" else order[:rank]
        if kind == "tree":
            arcs.add(Arc(draw(st.sampled_from(heads or [0])), word, draw(texts)))
        else:
            chosen = draw(st.lists(st.sampled_from([0, *heads]), max_size=3))
            arcs.update(Arc(head, word, draw(texts)) for head in chosen)
    return forms, sorted(arcs)


@given(graphs())
def test_round_trip(graph):
    forms, arcs = graph
    text = serialize(forms, arcs)
    assert sorted(deserialize(forms, text)) == arcs
    assert len(text.splitlines()) <= 1


def test_units_follow_the_paper():
    arcs = [Arc(2, 1, "ARG1"), Arc(3, 1, "ARG1"), Arc(0, 2, "root"), Arc(2, 3, "conj")]
    assert serialize(["Gulls", "dive", "cry", "."], arcs) == (
        "Gulls [ARG1] 2 [SPT] Gulls [ARG1] 3 [SPT] dive [root] 2 [SPT] cry [conj] 2 [SPT] "
        ". [NO] no [SPT]"
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a [x] 2 [SPT]", "ends before word 2"),
        ("b [x] 1 [SPT] a [x] 1", "order of the words"),
        ("a [x] 3 [SPT] b [x] 1", "no valid position"),
        ("a [x] 0 [SPT] b [x] 1", "no valid position"),
        ("a x 2 [SPT] b [x] 1", "not a word, a relation and a position"),
        ("a [NO] no [SPT] a [x] 2 [SPT] b [x] 2", "both a head and none"),
    ],
)
def test_an_ill_formed_sequence_gets_its_reason(text, reason):
    with pytest.raises(InputError, match=reason):
        deserialize(["a", "b"], text)
