"""Sentences, words and arcs as plain data. A blank cell is None."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from constrained_dpsg.errors import InputError

if TYPE_CHECKING:
    import networkx as nx

MAX_WORDS = 2000
NO_SPACE = "SpaceAfter=No"  # in MISC
COLUMNS = LEMMA, XPOS, FEATS = "lemma", "xpos", "feats"  # the cells that are filled after a parse
FAULT, RAW_OUTPUT = "dpsg_fault", "dpsg_output"  # the comments on an illegal parse
SURROGATE = re.compile("[\ud800-\udfff]")
_BREAKS_A_CELL = re.compile("[\t\n\r]")


class Arc(NamedTuple):
    """A labelled dependency. Positions count from 1, and head 0 is the root."""

    head: int
    dependent: int
    label: str


@dataclass(slots=True)
class Word:
    """A syntactic word. `start` and `end` are the offsets of its surface token in the text."""

    id: int
    form: str
    lemma: str | None = None
    upos: str | None = None
    xpos: str | None = None
    feats: str | None = None
    head: int | None = None
    deprel: str | None = None
    # The graph's (head, label) pairs; an empty node as head is a string such as "5.1".
    deps: tuple[tuple[int | str, str], ...] = ()
    misc: str | None = None
    confidence: float | None = None
    start: int | None = None
    end: int | None = None
    # What a parser filled in, as in ("UPOS=ADP", "ExtPos=ADV"). A later parse may choose again.
    predicted: tuple[str, ...] = field(default=(), compare=False, repr=False)
    # In SemEval-2016, the cells of this word's later rows, which need not agree with the first.
    later_rows: tuple[tuple[str, ...], ...] = field(default=(), compare=False, repr=False)
    line: int | None = field(default=None, compare=False, repr=False)

    @property
    def enhanced(self) -> list[Arc]:
        """The graph's arcs into this word from other words or the root."""
        distinct = dict.fromkeys(self.deps)  # SemEval-2016 repeats some rows
        return [Arc(head, self.id, label) for head, label in distinct if isinstance(head, int)]


_word_fields = attrgetter(*(each.name for each in fields(Word)))  # copies faster than `replace`


@dataclass(frozen=True, slots=True)
class MultiwordToken:
    """A surface token, such as "don't", that spans the words `first` to `last`."""

    first: int
    last: int
    form: str
    misc: str | None = None
    annotation: tuple[str, ...] = ("_",) * 7  # LEMMA to DEPS, as read


@dataclass(frozen=True, slots=True)
class EmptyNode:
    """An elided word of an enhanced graph, such as 5.1."""

    id: str
    deps: tuple[tuple[int | str, str], ...]
    cells: tuple[str, ...]  # all ten, as read

    @property
    def after(self) -> int:
        return int(self.id.partition(".")[0])


@dataclass(slots=True)
class Sentence:
    """Words with up to two layers of arcs: a tree (`head`, `deprel`) and a graph (`deps`)."""

    words: list[Word] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)  # whole lines, "#" included
    multiword_tokens: list[MultiwordToken] = field(default_factory=list)
    empty_nodes: list[EmptyNode] = field(default_factory=list)
    log_prob: float | None = None
    confidence: float | None = None
    source: str | None = field(default=None, compare=False, repr=False)
    line: int | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_words(cls, forms: Iterable[str]) -> Sentence:
        return cls([Word(position, form) for position, form in enumerate(forms, 1)])

    def __len__(self) -> int:
        return len(self.words)

    @property
    def forms(self) -> list[str]:
        return [word.form for word in self.words]

    @property
    def text(self) -> str | None:
        return self.comment("text")

    @property
    def fault(self) -> str | None:
        """Why a parse made with `constrained=False` is illegal."""
        return self.comment(FAULT)

    @property
    def raw(self) -> str | None:
        """What the model wrote, if that is illegal."""
        return self.comment(RAW_OUTPUT)

    @property
    def tree(self) -> list[Arc]:
        """The arcs of the words whose head is known."""
        return [Arc(w.head, w.id, w.deprel or "_") for w in self.words if w.head is not None]

    @property
    def enhanced(self) -> list[Arc]:
        """The graph's arcs between words. See `formats.empty_nodes` for paths through others."""
        return [arc for word in self.words for arc in word.enhanced]

    @property
    def arcs(self) -> list[Arc]:
        """The tree, or the graph where there is no tree."""
        return self.tree or self.enhanced

    def head_of(self, word: Word | int) -> Word | None:
        """In the tree; None for the root. Here and below, a word may be given by its position."""
        head = self._word(word).head
        return self._word(head) if head else None

    def children(self, word: Word | int) -> list[Word]:
        """A word's dependents by `arcs`, in order. Those of position 0 are the roots."""
        position = word and self._word(word).id
        found = dict.fromkeys(arc.dependent for arc in self.arcs if arc.head == position)
        return [self._word(each) for each in found]

    def subtree(self, word: Word | int) -> list[Word]:
        """A word and all that it reaches by `arcs`, in order."""
        below: dict[int, list[int]] = {}
        for head, dependent, _ in self.arcs:
            below.setdefault(head, []).append(dependent)
        reached = [self._word(word).id]
        for position in reached:
            reached += below.pop(position, ())
        return [self._word(position) for position in sorted(set(reached))]

    def enhanced_heads(self, word: Word | int) -> list[tuple[Word | None, str]]:
        """A word's heads in the graph, each with its label. None is the root."""
        arcs = self._word(word).enhanced
        return [(self._word(head) if head else None, label) for head, _, label in arcs]

    def _word(self, word: Word | int) -> Word:
        position = word.id if isinstance(word, Word) else word
        if not 1 <= position <= len(self):
            raise InputError(f"{self.where()}: there is no word {position}")
        return self.words[position - 1]

    def comment(self, key: str) -> str | None:
        """The value of the first `# key = value` line."""
        for comment in self.comments:
            name, equals, value = comment[1:].partition("=")
            if equals and name.strip() == key:
                return value.strip()
        return None

    def drop_comments(self, *keys: str) -> None:
        starts = tuple(f"# {key} =" for key in keys)
        self.comments = [line for line in self.comments if not line.startswith(starts)]

    def where(self, word: Word | None = None) -> str:
        """Where to find this sentence, or one of its words, for a message."""
        line = word.line if word and word.line else self.line
        if self.source:
            return f"{self.source}:{line}"
        opening = " ".join(str(form)[:20] for form in self.forms[:4])
        return f"sentence {opening + ' ...' * (len(self) > 4)!r}"

    def copy(self) -> Sentence:
        return replace(
            self,
            words=[Word(*_word_fields(word)) for word in self.words],
            comments=list(self.comments),
            multiword_tokens=list(self.multiword_tokens),
            empty_nodes=list(self.empty_nodes),
        )

    def bare(self, keep_tags: bool = False) -> Sentence:
        """A copy with nothing but its forms and tokens: what a parser may see in evaluation."""
        words = [Word(w.id, w.form) for w in self.words]
        for word, own in zip(words, self.words if keep_tags else (), strict=False):
            word.upos, word.xpos = own.upos, None if own.upos else own.xpos
        return Sentence(words, [], list(self.multiword_tokens), source=self.source, line=self.line)

    def require_writable(self) -> None:
        """Refuse words that no file could hold."""
        for position, word in enumerate(self.words, 1):
            if not isinstance(word.form, str):
                fault = "is not a string"
            elif not word.form.strip():
                fault = "is blank"
            elif _BREAKS_A_CELL.search(word.form):
                fault = "holds a tab or a line break"
            elif SURROGATE.search(word.form):
                fault = "holds a lone surrogate, which is not Unicode text"
            elif word.id != position:
                fault = f"has the id {word.id}"
            else:
                continue
            raise InputError(f"{self.where(word)}: word {position} ({word.form!r:.40}) {fault}")

    def require_parsable(self, limit: int = MAX_WORDS) -> None:
        if len(self) > limit:
            raise InputError(
                f"{self.where()}: {len(self):,} words is over the limit of {limit:,} words "
                "in a sentence; split it, or parse it as running text"
            )
        self.require_writable()

    # These import on use, so that this module depends on nothing.

    def to_conllu(self) -> str:
        from constrained_dpsg.formats.conllu import format_sentence

        return format_sentence(self)

    def to_dpsg(self) -> str:
        from constrained_dpsg.encodings.dpsg_text import serialize

        return serialize(self.forms, self.arcs)

    def to_records(self) -> list[dict[str, Any]]:
        """A flat dict for each word, as `pandas.DataFrame` takes them."""
        from constrained_dpsg.formats.records import records

        return records(self)

    def to_svg(self, gold: Sentence | None = None) -> str:
        """An arc diagram, with the differences from `gold` marked."""
        from constrained_dpsg.pictures import diagram, svg

        return svg.to_svg(diagram.diagram(self, gold))

    def draw(self, gold: Sentence | None = None) -> str:
        """The same for a terminal: `print(sentence.draw())`."""
        from constrained_dpsg.pictures import diagram, terminal

        return terminal.to_terminal(diagram.diagram(self, gold))

    def _repr_html_(self) -> str:
        """For notebooks, which would shrink a long sentence's bare SVG until it is unreadable."""
        picture = self.to_svg().replace("<svg ", '<svg style="max-width: none" ', 1)
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x: auto">{picture}</div>'
        )

    def to_networkx(self) -> nx.MultiDiGraph[int]:
        """`arcs` as a graph whose node 0 is the root; a pair of words may have two labels."""
        import networkx as nx

        graph: nx.MultiDiGraph[int] = nx.MultiDiGraph()
        graph.add_node(0)
        for word in self.words:
            graph.add_node(word.id, form=word.form, lemma=word.lemma, upos=word.upos)
        for arc in self.arcs:
            graph.add_edge(arc.head, arc.dependent, label=arc.label)
        return graph
