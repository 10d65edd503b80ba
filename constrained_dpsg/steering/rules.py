"""An annotation scheme's rules, read from a TOML file. docs/rules.md has the format."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from constrained_dpsg.errors import InputError
from constrained_dpsg.formats.files import PathLike, read_lines

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the grammars inside the package; a checkout, beside it.
GRAMMARS = (
    _PACKAGE / "grammars" if (_PACKAGE / "grammars").is_dir() else _PACKAGE.parent / "grammars"
)
_SIDES = frozenset({"root", "left", "right"})
_OF_A_BAD_FILE = ValueError, TypeError, AttributeError, re.error, OverflowError, RecursionError
_KINDS = ("forbid", "at_most_one", "adjacent", "projective", "no_gap")


class Profile(NamedTuple):
    """What the rules can ask about a word, apart from its arc."""

    upos: str | None = None
    tag: str | None = None  # the tag feature's value, or else the UPOS
    facts: frozenset[str] = frozenset()


def main_type(label: str) -> str:
    return label.partition(":")[0]


@dataclass(frozen=True)
class Pattern:
    """Conditions on one word, all of which must hold. A blank tag meets no condition on tags."""

    relations: frozenset[str] = frozenset()
    not_relations: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()
    not_tags: frozenset[str] = frozenset()
    upos: frozenset[str] = frozenset()
    not_upos: frozenset[str] = frozenset()
    has: frozenset[str] = frozenset()
    lacks: frozenset[str] = frozenset()
    no_child: frozenset[str] = frozenset()  # judged on the tree, not by `matches`

    def matches(self, label: str, profile: Profile) -> bool:
        return (
            _fits({label, main_type(label)}, self.relations, self.not_relations)
            and _fits({profile.tag}, self.tags, self.not_tags)
            and _fits({profile.upos}, self.upos, self.not_upos)
            and _fits({*profile.facts}, self.has, self.lacks)
        )

    @cached_property
    def reads_label(self) -> bool:
        return bool(self.relations or self.not_relations)

    def reads_tag(self, tag_feature: str | None) -> bool:
        """Whether the tag that a model chooses can bear on a match."""
        names = {fact.partition("=")[0] for fact in self.has | self.lacks}
        on_tags = (self.tags, self.not_tags, self.upos, self.not_upos)
        return any(on_tags) or bool(names & {"feats", tag_feature})


def _fits(values: set[str | None], wanted: frozenset[str], unwanted: frozenset[str]) -> bool:
    if None in values:
        return not (wanted or unwanted)
    return bool(not wanted or values & wanted) and not values & unwanted


@dataclass(frozen=True)
class Rule:
    kind: str
    name: str
    message: str = "it breaks this rule"
    word: Pattern = Pattern()
    head: Pattern | None = None
    head_is: frozenset[str] = _SIDES
    unless: tuple[Rule, ...] = ()

    def matches(self, side: str, word: tuple[str, Profile], head: tuple[str, Profile]) -> bool:
        return (
            side in self.head_is
            and self.word.matches(*word)
            and (self.head is None or (side != "root" and self.head.matches(*head)))
            and not any(exception.matches(side, word, head) for exception in self.unless)
        )

    @cached_property
    def reads_head(self) -> bool:
        return any(rule.head or rule.head_is != _SIDES for rule in (self, *self.unless))


@dataclass(frozen=True, eq=False)
class Rules:
    text: str
    rules: tuple[Rule, ...]
    tag_feature: str | None = None
    fallback_labels: frozenset[str] = frozenset()
    copied_to_graph: frozenset[str] = frozenset()
    head_features: dict[str, str] = field(default_factory=dict)
    label_pattern: str = ".*"

    @classmethod
    def load(cls, name_or_path: PathLike) -> Rules:
        """The bundled "ud", or a file."""
        path = GRAMMARS / "ud.toml" if name_or_path == "ud" else name_or_path
        return cls.parse("".join(read_lines(path)), str(name_or_path))

    @staticmethod
    @cache
    def parse(text: str, source: str = "<rules>") -> Rules:
        try:
            table = tomllib.loads(text)
            rules = tuple(_rule(kind, entry) for kind in _KINDS for entry in table.pop(kind, ()))
            settings = _converted(
                table,
                tag_feature=_string,
                fallback_labels=_strings,
                copied_to_graph=_strings,
                head_features=lambda table: {key: _string(item) for key, item in table.items()},
                label_pattern=lambda text: re.compile(_string(text)).pattern,
            )
        except _OF_A_BAD_FILE as error:
            raise InputError(f"{source}: not a rules file: {error}") from error
        return Rules(text, rules, **settings)

    def __reduce__(self) -> tuple[Callable[[str], Rules], tuple[str]]:
        return Rules.parse, (self.text,)

    @cached_property
    def facts(self) -> frozenset[str]:
        """The facts that some rule asks about."""
        parts = [part for rule in self.rules for part in (rule, *rule.unless)]
        patterns = [p for part in parts for p in (part.word, part.head) if p]
        return frozenset().union(*(pattern.has | pattern.lacks for pattern in patterns))

    @cached_property
    def reads_cells(self) -> Callable[[str | None], bool]:
        """Whether a new lemma or feature could make an arc with this label break a rule."""
        wary = [
            rule.word.relations
            for rule in self.rules
            if any(p and (p.has or p.lacks) for p in (rule.word, rule.head))
            or any(p and p.lacks for each in rule.unless for p in (each.word, each.head))
        ]
        return cache(
            lambda label: any(not own or own & {label, main_type(label or "")} for own in wary)
        )

    @cached_property
    def matching(self) -> Callable[[str, str, Profile, str, Profile], tuple[Rule, ...]]:
        """The rules whose patterns match an arc. Few kinds of arc exist, so this is cached."""
        misspelt = Rule("forbid", "invalid-deprel", "its label is not well formed")

        @cache
        def for_label(label: str) -> list[Rule]:
            names: set[str | None] = {label, main_type(label)}
            return [r for r in self.rules if _fits(names, r.word.relations, r.word.not_relations)]

        @cache
        def matching(
            side: str, label: str, profile: Profile, head_label: str, head_profile: Profile
        ) -> tuple[Rule, ...]:
            word, head = (label, profile), (head_label, head_profile)
            found = tuple(rule for rule in for_label(label) if rule.matches(side, word, head))
            return found if re.fullmatch(self.label_pattern, label) else (misspelt, *found)

        return matching


def _rule(kind: str, table: dict[str, Any]) -> Rule:
    if kind != "unless" and "name" not in table:
        raise ValueError(f"a [[{kind}]] rule has no name")
    settings = _converted(
        table,
        name=_string,
        message=_string,
        word=_pattern,
        head=_pattern,
        head_is=_strings,
        unless=lambda tables: tuple(_rule("unless", exception) for exception in tables),
    )
    rule = Rule(kind, **{"name": kind, **settings})
    if not rule.head_is <= _SIDES:
        raise ValueError(f"head_is takes {', '.join(sorted(_SIDES))}")
    if kind != "forbid" and (rule.word.no_child or (rule.head and rule.head.no_child)):
        raise ValueError("no_child belongs only in the word or head of a [[forbid]] rule")
    return rule


def _pattern(table: dict[str, Any]) -> Pattern:
    return Pattern(**_converted(table, **{key.name: _strings for key in fields(Pattern)}))


def _converted(table: dict[str, Any], **converters: Callable[[Any], Any]) -> dict[str, Any]:
    for key in table.keys() - converters.keys():
        raise ValueError(f"unknown key {key!r}; expected one of {', '.join(converters)}")
    return {key: converters[key](value) for key, value in table.items()}


def _string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected a string, found {value!r:.40}")
    return value


def _strings(value: object) -> frozenset[str]:
    if not isinstance(value, list):
        raise TypeError(f"expected a list of strings, found {value!r:.40}")
    return frozenset(map(_string, value))
