"""What to read in place of a character that a vocabulary lacks."""

import unicodedata

from anyascii import anyascii

_BY_CHARACTER = {"<": "«", "\\": "/", "`": "'", "^": "*", "~": "–"}
# Brackets, dashes, quotation marks and currencies behave like the commonest of their kind.
_BY_CATEGORY = {"Ps": "(", "Pe": ")", "Pd": "-", "Pi": '"', "Pf": '"', "Sc": "$"}
_FIRST_PICTOGRAPH = "\u2600"


def stand_ins_for(character: str) -> list[str]:
    """The best first. An accent or an emoji's modifier has "" as its stand-in."""
    category = unicodedata.category(character)
    if category == "So" and character >= _FIRST_PICTOGRAPH:
        return [":)"]  # treebanks have taught a model what to do with this one
    if category in ("Mn", "Me", "Cf") or (category == "Sk" and character >= _FIRST_PICTOGRAPH):
        return [""]
    spelled = anyascii(character)
    options = (_BY_CHARACTER.get(character), _BY_CATEGORY.get(category), spelled)
    return [*filter(None, options), *filter(None, [_BY_CHARACTER.get(spelled)])]
