"""The grammar of expressions: text in, a small tree out.

Nothing here is ever handed to Python's own compiler.
"""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple, NoReturn, cast

from dwellgrid.errors import RecipeError

# The stated limits, far beyond what people write. The parser calls itself at each level, so the
# depth keeps it within Python's own limit of recursion.
MAX_LENGTH = 10_000
MAX_DEPTH = 32

_LONGEST_QUOTE = 120  # In characters. A longer expression would bury the rest of its message.
_ELLIPSIS = "..."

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
_USUAL_REMEDY = "Put text in 'quotes', and names with spaces or signs in `backticks`."
_TOKEN = re.compile(
    r"""(?P<wildcard>(?:(?<=[(,])\s*\*\w+\*?|(?<!\w)\w+\*)(?=\s*[,)]))
      | (?P<number>(?:[0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<text>'[^']*'|"[^"]*")
      | (?P<name>`[^`]+`|[^\W\d]\w*)
      | (?P<sign>\*\*|//|==|!=|<=|>=|<>|[-+*/%<>=(),\[\]])
      | (?P<other>\S)""",
    re.VERBOSE,
)


class Node(NamedTuple):
    """One step of an expression.

    Attributes
    ----------
    kind : str
        "number", "text" or "name" for a leaf; "call" for a function; "in", whose first argument is
        looked for among the others; or "chain", for operators of one precedence. Chains are flat,
        so that a sum of a hundred age bands is not a deep tree.
    value : float, str or tuple of str
        What was written for a leaf, the function's name for a call, and the operators between
        the arguments for a chain.
    arguments : tuple of Node
        The steps that this one works on.
    """

    kind: str
    value: float | str | tuple[str, ...]
    arguments: tuple["Node", ...] = ()

    @property
    def signs(self) -> tuple[str, ...]:
        """The operators of a chain. Other steps have none."""
        return cast(tuple[str, ...], self.value) if self.kind == "chain" else ()


class _Token(NamedTuple):
    """A word or a sign. Its kind is the name of a group in `_TOKEN`, or "end"."""

    kind: str
    text: str
    position: int


def parse(text: str) -> Node:
    """Read an expression, or raise a `RecipeError` that points at the fault.

    Parameters
    ----------
    text : str
        The expression as the user wrote it.

    Returns
    -------
    Node
        The root of its tree. Whether its names and functions exist is not checked.

    Examples
    --------
    >>> tree = parse("men + women - over_64")
    >>> tree.signs, [argument.value for argument in tree.arguments]
    (('+', '-'), ['men', 'women', 'over_64'])
    """
    if len(text) > MAX_LENGTH:
        raise RecipeError(
            f"An expression has {len(text):,} characters; the limit is {MAX_LENGTH:,}. "
            "Split it into several layers."
        )
    parser = _Parser(text)
    tree = parser.disjunction()
    if parser.token.kind != "end":
        parser.fail("an operator")
    return tree


def quoted(text: str) -> str:
    """Show an expression in a message.

    Parameters
    ----------
    text : str
        An expression, or a part of one.

    Returns
    -------
    str
        The text in quotes, cut short if it is long.
    """
    if len(text) <= _LONGEST_QUOTE:
        return repr(text)
    return repr(text[: _LONGEST_QUOTE - len(_ELLIPSIS)] + _ELLIPSIS)


def _token(match: re.Match[str]) -> _Token:
    """Make a token, with one spelling for each keyword and sign."""
    kind = str(match.lastgroup)
    text = match.group()
    if kind == "wildcard":
        # A star that ends or starts an argument cannot multiply, so it is part of a name.
        return _Token("name", text.strip(), match.start())
    if kind == "name" and text.lower() in _KEYWORDS:
        return _Token("sign", text.lower(), match.start())
    return _Token(kind, _SPELLINGS.get(text, text), match.start())


class _Parser:
    """Recursive descent, with one method for each level of precedence, the loosest first."""

    def __init__(self, text: str) -> None:
        self.text = text
        tokens = [_token(match) for match in _TOKEN.finditer(text)]
        tokens.append(_Token("end", "", len(text)))
        self.ahead = tokens[::-1]  # The next token is the last, so that taking it is quick.
        self.depth = 0

    @property
    def token(self) -> _Token:
        return self.ahead[-1]

    def accept(self, *signs: str) -> str | None:
        """Take the next token if it is one of the signs."""
        if self.token.kind == "sign" and self.token.text in signs:
            return self.ahead.pop().text
        return None

    def expect(self, *signs: str) -> str:
        """Take the next token, which must be one of the signs."""
        return self.accept(*signs) or self.fail(repr(signs[0]))

    def fail(self, wanted: str) -> NoReturn:
        kind, text, position = self.token
        found = "it ends" if kind == "end" else f"character {position + 1} starts {quoted(text)}"
        remedy = _REMEDIES.get(text, _USUAL_REMEDY)
        raise RecipeError(
            f"Cannot read the expression {quoted(self.text)}: {found} where {wanted} should be. "
            f"{remedy}"
        )

    def nested(self, rule: Callable[[], Node]) -> Node:
        """Follow a rule one level deeper."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise RecipeError(
                f"The expression {quoted(self.text)} is nested past the limit of {MAX_DEPTH} "
                "levels deep. Split it into several layers."
            )
        node = rule()
        self.depth -= 1
        return node

    def chain(self, operand: Callable[[], Node], *signs: str) -> Node:
        """Read operands for as long as one of the signs stands between them."""
        operands = [operand()]
        operators = []
        while sign := self.accept(*signs):
            operators.append(sign)
            operands.append(operand())
        if not operators:
            return operands[0]
        return Node("chain", tuple(operators), tuple(operands))

    def disjunction(self) -> Node:
        return self.chain(self.conjunction, "or")

    def conjunction(self) -> Node:
        return self.chain(self.negation, "and")

    def negation(self) -> Node:
        if self.accept("not"):
            return Node("call", "not", (self.nested(self.negation),))
        node = self.chain(self.sum, *COMPARISONS)
        if self.accept("not"):
            self.expect("in")
            return Node("call", "not", (self.membership(node),))
        return self.membership(node) if self.accept("in") else node

    def membership(self, sought: Node) -> Node:
        opening = self.expect("[", "(")
        closing = "]" if opening == "[" else ")"
        return Node("in", "in", (sought, *self.items(closing)))

    def sum(self) -> Node:
        return self.chain(self.product, "+", "-")

    def product(self) -> Node:
        return self.chain(self.signed, "*", "/", "//", "%")

    def signed(self) -> Node:
        """Read ``-x`` as ``0 - x``, or else a power, whose exponent may have a sign."""
        if sign := self.accept("-", "+"):
            return Node("chain", (sign,), (Node("number", 0.0), self.nested(self.signed)))
        base = self.atom()
        if self.accept("**"):
            return Node("chain", ("**",), (base, self.nested(self.signed)))
        return base

    def atom(self) -> Node:
        if self.accept("("):
            node = self.nested(self.disjunction)
            self.expect(")")
            return node
        if truth := self.accept("true", "false"):
            return Node("number", 1.0 if truth == "true" else 0.0)
        if self.token.kind not in ("number", "text", "name"):
            self.fail("a name, a number or a text")
        kind, text, _ = self.ahead.pop()
        if kind == "number":
            return Node("number", float(text))
        if kind == "text":
            # The cells of tables are normalised in the same way.
            return Node("text", unicodedata.normalize("NFC", text[1:-1]))
        if text.startswith("`"):
            return Node("name", text[1:-1])
        if self.accept("("):
            return Node("call", text, self.items(")"))
        return Node("name", text)

    def items(self, closing: str) -> tuple[Node, ...]:
        """Read expressions with commas between them, up to a closing bracket."""
        items = []
        while not self.accept(closing):
            items.append(self.nested(self.disjunction))
            if not self.accept(","):
                self.expect(closing)
                break
        return tuple(items)
