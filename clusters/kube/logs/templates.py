"""What is left of a line without the parts that differ from pod to pod and from time to time."""

import re
from collections import defaultdict
from collections.abc import Iterable

Template = tuple[str, ...]

_VARIABLE = "*"
_STATUS = re.compile(r"(?i)\b(status|code|http|returned|errno)\W{1,3}(\d{1,3})\b")
_DIGITS_AS_LETTERS = str.maketrans("0123456789", "abcdefghij")
_WORD = re.compile(r"[^\s,;=()\[\]{}]+")
_WITH_DIGIT = re.compile(r"[^/\d]*\d[^/]*")
_NAME_LIKE = re.compile(r"""[/"'*_]|\w[.-]\w""")
_WORD_LIMIT = 80


def template_of(text: str, own_names: Iterable[str] = ()) -> Template:
    """`own_names` are those of the pod and its node."""
    for name in filter(None, own_names):
        text = text.replace(name, "0")
    # A status is part of the meaning: a 403 is not the 404 that every pod logs.
    text = _STATUS.sub(lambda found: f"{found[1]} {found[2].translate(_DIGITS_AS_LETTERS)}", text)
    return tuple(map(_generalised, _WORD.findall(text.lower())[:_WORD_LIMIT]))


def _generalised(word: str) -> str:
    return "/".join(_VARIABLE if _WITH_DIGIT.fullmatch(part) else part for part in word.split("/"))


def are_alike(first: Template, second: Template) -> bool:
    """Whether they differ only in a few names, such as a file's or a pod's."""
    if len(first) != len(second):
        return False
    differences = [pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]]
    if len(differences) > len(first) // 3:
        return False
    return all(_NAME_LIKE.search(one) or _NAME_LIKE.search(other) for one, other in differences)


class TemplateSet:
    def __init__(self, templates: Iterable[Template], texts: Iterable[str] = ()) -> None:
        # The lines as they were written, for the few whose numbers matter.
        self.texts = frozenset(texts)
        self._by_length: dict[int, set[Template]] = defaultdict(set)
        for template in templates:
            self._by_length[len(template)].add(template)

    def has(self, template: Template) -> bool:
        return template in self._by_length[len(template)]

    def has_alike(self, template: Template) -> bool:
        return any(are_alike(template, other) for other in self._by_length[len(template)])
