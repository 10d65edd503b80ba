"""What a user of the bundled models gets with no option set."""

import pytest

from benchmarks.sentences import made_up_sentences
from constrained_dpsg import Arc, ConstrainedParser, Constraints, DpsgWarning, read
from tests.support import faults, from_conllu

RELATIVE = "The kettle that leaks whistles."
TELESCOPE = "She saw the man with the telescope."


@pytest.mark.parametrize("name", ["en", "en_fast"])
def test_every_column_is_filled(name, request):
    parser = request.getfixturevalue(name)
    sentence = parser.parse("The children were inviting friends and wanted to leave.")
    friends = sentence.words[4]
    assert [word.lemma for word in sentence.words[:4]] == ["the", "child", "be", "invite"]
    assert (friends.upos, friends.xpos, friends.feats) == ("NOUN", "NNS", "Number=Plur")
    assert {Arc(7, 2, "nsubj"), Arc(4, 7, "conj:and")} <= {*sentence.enhanced}


def test_keep_leaves_a_whole_graph_alone_whatever_its_labels(en):
    (given,) = from_conllu(en.parse("They sleep amidst the reeds.").to_conllu())
    given.words[4].deps = ((2, "obl:atwixt"),)
    given.words[0].head = given.words[0].deprel = None
    parse = en.parse(given, keep=True)
    assert (parse.enhanced, parse.words[0].head) == (given.enhanced, 2)
    assert en.parse(given).enhanced != given.enhanced


def test_graph_banks_get_no_cycle_unless_asked(en, dpsg, tmp_path):
    (text := tmp_path / "in.txt").write_text(RELATIVE, "utf-8")
    parse = en.parse(RELATIVE)
    assert faults(parse, "dag", parse.enhanced)
    for name in ("out.sdp", "out.conll"):
        assert dpsg("parse", text, "-o", tmp_path / name)[0] == 0
        assert not faults(next(read(tmp_path / name)), "rooted-dag")
    assert dpsg("parse", text, "-o", tmp_path / "free.sdp", "--structure", "rooted")[0] == 0
    assert faults(next(read(tmp_path / "free.sdp")), "dag")


def test_a_graph_without_cycles_keeps_the_relative_clause_on_its_noun(en):
    parse = ConstrainedParser(en.model, "rooted-dag").parse("The kettle that leaks can't boil.")
    assert Arc(2, 4, "acl:relcl") in parse.enhanced


def test_a_typed_deps_cell_outlasts_many_rounds(en):
    parse = en.parse("They sleep amidst the reeds.")
    parse.words[4].deps = ((2, "obl:atwixt"),)
    for _ in range(2):
        parse = en.parse(parse, keep=True)
        assert parse.words[4].deps == ((2, "obl:atwixt"),)


def test_deps_follow_a_corrected_arc_or_get_a_warning(en):
    parse = en.parse(TELESCOPE, Constraints(heads={7: 4}))
    parse.words[6].head, parse.words[6].deprel = 2, "obl"
    tree_only = ConstrainedParser(en.model, None, "tree").parse(parse, keep=True)
    assert en.parse(tree_only, keep=True).words[6].deps == ((2, "obl:with"),)
    (unmarked,) = from_conllu(parse.to_conllu())
    with pytest.warns(DpsgWarning, match="DEPS of word 7 does not match"):
        assert en.parse(unmarked, keep=True).words[6].deps == ((4, "nmod:with"),)


def test_xpos_and_features_go_with_a_pinned_tag(en):
    word = en.parse(TELESCOPE, Constraints(tags={2: "NOUN"})).words[1]
    assert word.xpos.startswith("NN") and "Tense" not in (word.feats or "")


def test_a_sentence_is_no_surer_than_any_of_its_words(en_fast):
    for parse in en_fast.parse_many(["Ms. Haag plays Elianti.", *made_up_sentences(20, 8)]):
        assert 0 < parse.confidence <= min(word.confidence for word in parse.words)
