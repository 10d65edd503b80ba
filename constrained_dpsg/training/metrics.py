"""Scores for trees, as the official UD scorer defines them, and for graphs, as SemEval does."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from constrained_dpsg.formats.empty_nodes import collapsed_graph
from constrained_dpsg.sentence import Sentence, Word
from constrained_dpsg.steering.rules import main_type
from constrained_dpsg.training.alignment import ROOT, Corpus, Placed, align

_CONTENT_RELATIONS = frozenset(
    """acl advcl advmod amod appos ccomp compound conj csubj dep discourse dislocated expl fixed
    flat goeswith iobj list nmod nsubj nummod obj obl orphan parataxis reparandum root vocative
    xcomp""".split()  # noqa: SIM905
)
_UNIVERSAL_FEATURES = frozenset(
    """Abbr Animacy Aspect Case Definite Degree Evident Foreign Gender Mood Number NumType Person
    Polarity Polite Poss PronType Reflex Tense VerbForm Voice""".split()  # noqa: SIM905
)
_PUNCTUATION_TAGS = {"``", "''", ":", ",", ".", "PU", "PUNCT"}  # PTB's five, CTB's and UD's
Rename = Callable[[int], int]
Items = Callable[[Placed, Rename], Iterable[Hashable]]


class Score(NamedTuple):
    correct: int
    gold: int
    system: int

    @property
    def precision(self) -> float:
        return 100 * self.correct / self.system if self.system else 0.0

    @property
    def recall(self) -> float:
        return 100 * self.correct / self.gold if self.gold else 0.0

    @property
    def f1(self) -> float:
        return 100 * (2 * self.correct / (self.gold + self.system)) if self.correct else 0.0


def evaluate(
    gold: Iterable[Sentence], system: Iterable[Sentence], punctuation: bool = True
) -> dict[str, Score]:
    """Percentages, pooled over the corpus. The two may split the same text differently.

    A metric is left out if either side has nothing in the columns that it reads. Without
    `punctuation`, UAS and LAS pass over the words whose gold tag marks them as such.
    """
    ours, theirs = Corpus(gold), Corpus(system)
    pairs = align(ours, theirs)
    renamed = _renaming(pairs)

    def score(items: Items, skipped: Container[int] = ()) -> Score:
        """Every pair of equal items counts, as in the official ELAS and EULAS."""
        wanted = Counter(
            (i, item)
            for i, word in enumerate(ours.words)
            for item in items(word, int)
            if i not in skipped
        )
        given = [
            (renamed(i), item)
            for i, w in enumerate(theirs.words)
            for item in items(w, renamed)
            if renamed(i) not in skipped
        ]
        return Score(sum(wanted[item] for item in given), wanted.total(), len(given))

    # Outputs too ill-formed to hold any arc are still attempts, and score 0.
    all_illegal = all(placed.sentence.fault for placed in theirs.words) and not any(
        placed.word.deps or placed.word.head is not None for placed in theirs.words
    )

    def both_have(column: Callable[[Word], object], layer: bool = False) -> bool:
        sides = (ours,) if layer and all_illegal else (ours, theirs)
        return all(any(column(placed.word) for placed in side.words) for side in sides)

    scores = {
        "Tokens": _overlap(ours.tokens, theirs.tokens),
        "Sentences": _overlap(ours.sentences, theirs.sentences),
        "Words": Score(len(pairs), len(ours.words), len(theirs.words)),
    }
    if both_have(lambda word: word.upos):
        scores["UPOS"] = score(lambda placed, _: [placed.word.upos])
    if both_have(lambda word: word.xpos):
        scores["XPOS"] = score(lambda placed, _: [placed.word.xpos])
    if both_have(_universal_features):
        scores["UFeats"] = score(lambda placed, _: [_universal_features(placed.word)])
    if both_have(lambda word: word.lemma):
        lemmas = ((ours.words[g].word.lemma, theirs.words[s].word.lemma) for s, g in pairs.items())
        right = sum(wanted in (None, given) for wanted, given in lemmas)
        scores["Lemmas"] = scores["Words"]._replace(correct=right)
    if both_have(lambda word: word.head is not None, layer=True):
        marks = () if punctuation else _punctuation(ours)
        scores["UAS"] = score(lambda *word: [head for head, _ in _tree_arc(*word)], marks)
        scores["LAS"] = score(_tree_arc, marks)
        scores["CLAS"] = score(lambda *w: [a for a in _tree_arc(*w) if a[1] in _CONTENT_RELATIONS])
    if both_have(lambda word: word.deps, layer=True):
        scores["ELAS"] = score(_enhanced_arcs)
        scores["EULAS"] = score(
            lambda *word: [(h, *map(main_type, r.split(">"))) for h, r in _enhanced_arcs(*word)]
        )
        scores |= _graph_scores(dict(_graphs(ours, int)), dict(_graphs(theirs, renamed)))
    return scores


def _renaming(pairs: dict[int, int]) -> Rename:
    """A system word with no gold partner gets a number that no gold word has."""
    return lambda index: ROOT if index == ROOT else pairs.get(index, ROOT - 1 - index)


def labelled_arcs(
    gold: Iterable[Sentence], system: Iterable[Sentence], punctuation: bool
) -> list[dict[tuple[int, int, str], int]]:
    """What LAS, or else LF, compares on each side; each arc with its gold sentence's length."""
    ours, theirs = Corpus(gold), Corpus(system)
    sides: list[tuple[Corpus, Rename]] = [(ours, int), (theirs, _renaming(align(ours, theirs)))]
    is_tree = all(any(p.word.head is not None for p in corpus.words) for corpus, _ in sides)
    skipped = _punctuation(ours) if is_tree and not punctuation else ()
    found = []
    for corpus, renamed in sides:
        length_at = {
            renamed(index): len(ours.word_at(placed.start).sentence)
            for index, placed in enumerate(corpus.words)
        }
        if is_tree:
            words = enumerate(corpus.words)
            arcs = [(h, renamed(i), r) for i, word in words for h, r in _tree_arc(word, renamed)]
        else:
            arcs = [arc for _, graph in _graphs(corpus, renamed) for arc in graph]
        found.append({arc: length_at[arc[1]] for arc in arcs if arc[1] not in skipped})
    return found


def _punctuation(corpus: Corpus) -> set[int]:
    tags = ({placed.word.upos, placed.word.xpos} for placed in corpus.words)
    return {index for index, own in enumerate(tags) if own & _PUNCTUATION_TAGS}


def _overlap(gold: Iterable[Hashable], system: Iterable[Hashable]) -> Score:
    wanted, given = set(gold), set(system)
    return Score(len(wanted & given), len(wanted), len(given))


def _universal_features(word: Word) -> tuple[str, ...]:
    items = (word.feats or "").split("|")
    return tuple(sorted(item for item in items if item.partition("=")[0] in _UNIVERSAL_FEATURES))


def _tree_arc(placed: Placed, renamed: Rename) -> list[tuple[int, str]]:
    head, label = placed.word.head, main_type(placed.word.deprel or "_")
    return [] if head is None else [(renamed(placed.index_of(head)), label)]


def _enhanced_arcs(placed: Placed, renamed: Rename) -> list[tuple[int, str]]:
    arcs = placed.word.deps
    return [
        (renamed(placed.index_of(head)), label) for head, label in arcs if isinstance(head, int)
    ]


Graph = frozenset[tuple[int, int, str]]


def _graphs(corpus: Corpus, renamed: Rename) -> Iterator[tuple[tuple[int, int], Graph]]:
    firsts: Sequence[Placed] = [word for i, word in enumerate(corpus.words) if i == word.base]
    for span, first in zip(corpus.sentences, firsts, strict=True):
        arcs = collapsed_graph(first.sentence)
        yield (
            span,
            frozenset(
                (renamed(first.index_of(head)), renamed(first.index_of(word)), label)
                for head, word, label in arcs
            ),
        )


def _graph_scores(
    gold: dict[tuple[int, int], Graph], system: dict[tuple[int, int], Graph]
) -> dict[str, Score]:
    """Tops count as arcs from the root."""
    arcs = [[arc for graph in side.values() for arc in graph] for side in (gold, system)]
    return {
        "UF": _overlap(*([arc[:2] for arc in side] for side in arcs)),
        "LF": _overlap(*arcs),
        "Exact": _overlap(gold.items(), system.items()),
    }
