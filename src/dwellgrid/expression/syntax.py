"""The grammar of expressions: text in, a small tree out. Nothing here is ever handed to Python's own compiler."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from dwellgrid.errors import RecipeError

MAX_LENGTH = 10_000
MAX_DEPTH = 32

COMPARISONS = ("==", "!=", "<=", ">=", "<", ">")
_KEYWORDS = ("and", "or", "not", "in", "true", "false")
_SPELLINGS = {"=": "==", "<>": "!="}
_REMEDIES = {
    "&": "Write 'and'.",
    "|": "Write 'or'.",
    "!": "Write 'not'.",
    "~": "Write 'not'.",
    "^": "Write '**' for a power.",
    "'": "Close the quote.",
    '"': "Close the quote.",
    "`": "Close the backtick.",
}
_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<text>'[^']*'|"[^"]*")
      | (?P<name>`[^`]+`|[^\W\d]\w*)
      | (?P<sign>\*\*|//|==|!=|<=|>=|<>|[-+*/%<>=(),\[\]])
      | (?P<other>\S)""",
    re.VERBOSE,
)


class Node(NamedTuple):
    """One step of an expression.

    `kind` is "number", "text" or "name" for a leaf, whose `value` is what was written; "call", whose `value` is the
    function's name; "in", whose first argument is looked for among the others; or "chain", whose `value` holds the
    operators between its arguments. Chains are flat, so that a sum of a hundred age bands is not a deep tree.
    """

    kind: str
    value: float | str | tuple[str, ...]
    arguments: tuple["Node", ...] = ()


class _Token(NamedTuple):
    kind: str
    text: str
    position: int


def parse(text: str) -> Node:
    """Read an expression, or raise a RecipeError that points at the fault."""
    if len(text) > MAX_LENGTH:
        raise RecipeError(
            f"An expression has {len(text):,} characters; the limit is {MAX_LENGTH:,}. Split it into several layers."
        )
    parser = _Parser(text)
    tree = parser.either()
    if parser.token.kind != "end":
        parser.fail("an operator")
    return tree


def quoted(text: str) -> str:
    """Show an expression in a message, cut short if it is long."""
    return repr(text if len(text) <= 120 else text[:117] + "...")


def _token(match: re.Match[str]) -> _Token:
    kind, text = str(match.lastgroup), match.group()
    if kind == "name" and text.lower() in _KEYWORDS:
        return _Token("sign", text.lower(), match.start())
    return _Token(kind, _SPELLINGS.get(text, text), match.start())


class _Parser:
    """Recursive descent, with one method for each level of precedence, the loosest first."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.ahead = [
            _Token("end", "", len(text)),
            *reversed([_token(match) for match in _TOKEN.finditer(text)]),
        ]
        self.depth = 0

    @property
    def token(self) -> _Token:
        return self.ahead[-1]

    def accept(self, *signs: str) -> str | None:
        return (
            self.ahead.pop().text
            if self.token.kind == "sign" and self.token.text in signs
            else None
        )

    def expect(self, *signs: str) -> str:
        return self.accept(*signs) or self.fail(repr(signs[0]))

    def fail(self, wanted: str) -> NoReturn:
        kind, text, position = self.token
        found = "it ends" if kind == "end" else f"character {position + 1} starts {quoted(text)}"
        remedy = _REMEDIES.get(
            text, "Put text in 'quotes', and names with spaces or signs in `backticks`."
        )
        raise RecipeError(
            f"Cannot read the expression {quoted(self.text)}: {found} where {wanted} should be. {remedy}"
        )

    def nested(self, rule: Callable[[], Node]) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise RecipeError(
                f"The expression {quoted(self.text)} is nested past the limit of {MAX_DEPTH} levels deep. "
                "Split it into several layers."
            )
        node = rule()
        self.depth -= 1
        return node

    def chain(self, operand: Callable[[], Node], *signs: str) -> Node:
        operands, operators = [operand()], []
        while sign := self.accept(*signs):
            operators.append(sign)
            operands.append(operand())
        return Node("chain", tuple(operators), tuple(operands)) if operators else operands[0]

    def either(self) -> Node:
        return self.chain(lambda: self.chain(self.negation, "and"), "or")

    def negation(self) -> Node:
        if self.accept("not"):
            return Node("call", "not", (self.nested(self.negation),))
        node = self.chain(self.sum, *COMPARISONS)
        if self.accept("not"):
            self.expect("in")
            return Node("call", "not", (self.membership(node),))
        return self.membership(node) if self.accept("in") else node

    def membership(self, node: Node) -> Node:
        closing = "]" if self.expect("[", "(") == "[" else ")"
        return Node("in", "in", (node, *self.items(closing)))

    def sum(self) -> Node:
        return self.chain(lambda: self.chain(self.signed, "*", "/", "//", "%"), "+", "-")

    def signed(self) -> Node:
        if sign := self.accept("-", "+"):
            return Node("chain", (sign,), (Node("number", 0.0), self.nested(self.signed)))
        base = self.atom()
        return (
            Node("chain", ("**",), (base, self.nested(self.signed))) if self.accept("**") else base
        )

    def atom(self) -> Node:
        if self.accept("("):
            node = self.nested(self.either)
            self.expect(")")
            return node
        if truth := self.accept("true", "false"):
            return Node("number", float(truth == "true"))
        if self.token.kind not in ("number", "text", "name"):
            self.fail("a name, a number or a text")
        kind, text, _ = self.ahead.pop()
        if kind == "number":
            return Node(kind, float(text))
        if kind == "text":
            return Node(
                kind, unicodedata.normalize("NFC", text[1:-1])
            )  # As the cells of tables are.
        if text.startswith("`"):
            return Node(kind, text[1:-1])
        return Node("call", text, self.items(")")) if self.accept("(") else Node(kind, text)

    def items(self, closing: str) -> tuple[Node, ...]:
        items = []
        while not self.accept(closing):
            items.append(self.nested(self.either))
            if not self.accept(","):
                self.expect(closing)
                break
        return tuple(items)
