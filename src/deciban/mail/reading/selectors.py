"""The elements that CSS selectors match, at a bounded cost.

The parser's own matching backtracks, so that a few hundred bytes of selector can take hours. It is given only
the simple selectors between the combinators.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from deciban.sources.mail.limits import MOST_STEPS

# An atomic group, since with ++ this takes in an unclosed bracket before Python 3.11.5.
_STEP = re.compile(r"\s*([>+~]?)\s*((?>(?:[^\s>+~\[(]++|\[[^\]]*+\]|\([^)]*+\))+))")
_NAMES = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|[.#]([\w-]++)(?!\\)")  # The classes and ids that one needs.
_COSTLY = re.compile(r":has|:lexbor|\\[^:/.]|\((?:[^)]*\(|[^)]*[a-mo-z*\]]\s*[\s>+~]\s*[^\s)])", re.I)
_LONGEST = 300


class Matcher:
    def __init__(self, page: LexborHTMLParser, n_tags: int) -> None:
        self._page, self._n_tags, self._steps_left = page, n_tags, MOST_STEPS
        named = [node.attributes for node in page.css("[class], [id]")]
        self._names = {
            "",
            *" ".join([f"{each.get('class')} {each.get('id')}" for each in named]).lower().split(),
        }

    def may_match(self, selector: str) -> bool:
        """Most of a template's rules are for classes that the page doesn't use."""
        needed = _NAMES.findall(selector[:_LONGEST].lower())
        return len(selector) < _LONGEST and self._names.issuperset(needed) and not _COSTLY.search(selector)

    def matches(self, selector: str) -> list[LexborNode]:
        """None once the page's steps are spent."""
        found: list[LexborNode] = []
        for number, (combinator, simple) in enumerate(_STEP.findall(selector)):
            earlier, found = {node.mem_id for node in found}, []
            self._steps_left -= self._n_tags * 10 if "(" in simple or "-of-" in simple else self._n_tags // 20
            if self._steps_left > 0 and (earlier or not number):
                with suppress(SelectolaxError):
                    found = self._page.css(simple)
            self._steps_left -= len(found)
            if number:
                found = [node for node in found if not earlier.isdisjoint(self._related(node, combinator))]
        return found

    def _related(self, start: LexborNode, combinator: str) -> Iterator[int]:
        node: LexborNode | None = start
        while (
            self._steps_left > 0 and node and (node := node.prev if combinator in ("+", "~") else node.parent)
        ):
            self._steps_left -= 1
            if node.is_element_node:
                yield node.mem_id
                if combinator in ("+", ">"):
                    return
