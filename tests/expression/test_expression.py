import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dwellgrid.errors import RecipeError
from dwellgrid.expression.expression import Expression
from dwellgrid.expression.operations import FUNCTIONS
from dwellgrid.expression.syntax import MAX_DEPTH, MAX_LENGTH

NAN = math.nan
VALUES = {
    "a": np.array([0, 2, NAN], np.float32),
    "b": np.array([200, 200, 0], np.uint8),
    "use": np.array(["home", "shop", None], object),
    "code": np.array(["01", "2.0", "x"], object),
    "floor area": np.array([1.0, 2.0, 3.0]),
    "人口": np.array([4, 5, 6]),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("b + b", [400, 400, 0]),
        ("`floor area` * 人口", [4, 10, 18]),
        ("b / a", [NAN, 100, NAN]),
        ("a > 1", [0, 1, NAN]),
        ("a != 2", [1, 0, NAN]),
        ("not a", [1, 0, NAN]),
        ("a ** 0", [1, 1, NAN]),
        ("a > 1 and b > 0", [0, 1, 0]),
        ("a > 1 or b == 0", [0, 1, 1]),
        ("a > 1 OR b > 0", [1, 1, NAN]),
        ("1 < a <= 2", [0, 1, NAN]),
        ("a in [2, -3]", [0, 1, NAN]),
        ("where(a > 0, b / a, -1)", [-1, 100, NAN]),
        ("where(use == 'home', 1, 5)", [1, 5, 5]),
        ("mean(a, 4)", [2, 3, 4]),
        ("mean(a)", [0, 2, NAN]),
        ("min(a, 1)", [0, 1, NAN]),
        ("coalesce(a, 7)", [0, 2, 7]),
        ("known(use) + known(a)", [2, 2, 0]),
        ("log1p(a)", [0, math.log(3), NAN]),
        ("log(a)", [NAN, math.log(2), NAN]),
        ("code * 2", [2, 4, NAN]),
    ],
)
def test_an_unknown_operand_gives_no_confident_answer(text, expected):
    np.testing.assert_allclose(Expression(text).evaluate(VALUES), expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a > 1", [0, 1, 0]),
        ("not a > 1", [1, 0, 0]),
        ("a != 2", [1, 0, 1]),
        ("a not in [2]", [1, 0, 1]),
        ("use != 'shop'", [1, 0, 1]),
        ('use = "shop"', [0, 1, 0]),
        ("use in ('home', 'shop')", [1, 1, 0]),
        ("use >= 'i'", [0, 1, 0]),
        ("code == 1", [1, 0, 0]),
        ("code == '1'", [0, 0, 0]),
        ("a == '2'", [0, 1, 0]),
    ],
)
def test_a_filter_drops_nulls_unless_it_is_not_equal(text, expected):
    assert Expression(text).holds(VALUES).tolist() == [bool(truth) for truth in expected]


def test_it_is_a_value_that_travels():
    expression = Expression("where(use == 'home', b * a, a)")
    assert pickle.loads(pickle.dumps(expression)) == expression
    assert (expression.names, expression.numeric_names) == (("use", "b", "a"), {"a", "b"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__import__('os').system('true')", "character 17"),
        ("a.__class__", "character 2"),
        ("eval('1')", "no function 'eval'"),
        ("(lambda: 1)()", "character 8"),
        ("[a for a in b]", "character 1"),
        ("a & b", "Write 'and'"),
        ("use == 'shop", "Close the quote"),
        ("lgo1p(a)", "Did you mean 'log1p'"),
        ("where(a, b)", "takes 3"),
        ("'a' * 9999999999", "where a number should"),
        ("", "it ends"),
        ("a+" * MAX_LENGTH + "a", "limit is 10,000"),
        ("(" * 4000 + "a" + ")" * 4000, "limit of 32"),
        ("-" * 9000 + "a", "limit of 32"),
        ("2**" * 3000 + "2", "limit of 32"),
    ],
    ids=lambda text: text[:20],
)
def test_anything_else_is_refused_with_its_cause(text, cause):
    with pytest.raises(RecipeError, match=cause):
        Expression(text)


def test_expressions_at_the_limits_work():
    deep = "a"
    for _ in range(MAX_DEPTH):
        deep = f"0 or 1 and 0 < 1 + 1 * abs({deep}) not in [5]"
    assert Expression(deep).evaluate(VALUES)[0] == 1
    assert Expression("+".join("b" * 4000)).evaluate(VALUES)[0] == 800_000
    assert np.isnan(Expression("9**9**9**9").evaluate({}))


def test_an_unknown_name_points_to_the_nearest():
    with pytest.raises(RecipeError, match="Did you mean 'use'"):
        Expression("usee == 1").holds(VALUES)


arithmetic = st.recursive(
    st.sampled_from(["x", "y", "2.0", "0.5", "3.0"]),
    lambda inner: (
        st.builds(
            "{} {} {}".format, inner, st.sampled_from(["+", "-", "*", "<", ">=", "=="]), inner
        )
        | st.builds("{} {}".format, inner, st.sampled_from(["/ 4.0", "% 3.0", "// 2.0"]))
        | st.builds(
            str.format,
            st.sampled_from(["({})", "-{}", "-({}) ** 2.0", "abs({})", "max({}, y)"]),
            inner,
        )
    ),
    max_leaves=8,
)


@settings(max_examples=100)
@given(arithmetic)
def test_precedence_is_pythons(text):
    values = {"x": 1.5, "y": -2.0}
    assert Expression(text).evaluate({k: np.array(v) for k, v in values.items()}) == pytest.approx(
        float(eval(text, values))
    )


leaves = st.sampled_from(
    ["a", "b", "use", "code", "nowhere", "0", "1e999", "'shop'", "'1'", "true"]
)
signs = st.sampled_from(["+", "-", "*", "/", "//", "%", "**", "==", "!=", "<", ">=", "and", "or"])
well_formed = st.recursive(
    leaves,
    lambda inner: (
        st.builds("({} {} {})".format, inner, signs, inner)
        | st.builds("({} in [{}])".format, inner, st.lists(inner, max_size=2).map(", ".join))
        | st.builds(
            "{}({})".format,
            st.sampled_from(sorted(FUNCTIONS)),
            st.lists(inner, max_size=3).map(", ".join),
        )
    ),
    max_leaves=6,
)
scrambled = st.lists(leaves | signs | st.sampled_from([*"()[],`'.", "in", "not", "min"])).map(
    " ".join
)


@pytest.mark.filterwarnings("error")
@settings(max_examples=300)
@given(well_formed | scrambled | st.text())
def test_generated_expressions_work_or_raise_our_error(text):
    try:
        expression = Expression(text)
        answer, truth = expression.evaluate(VALUES), expression.holds(VALUES)
    except RecipeError:
        return
    assert answer.dtype == np.float64 and answer.shape in ((), (3,)) and not np.isinf(answer).any()
    assert truth.dtype == bool and truth.shape == answer.shape


@given(st.decimals("-1000", "1000", places=3))
def test_a_float32_cell_equals_the_decimal_that_it_stores(written):
    values = {"share": np.array([float(written)], np.float32)}
    for test in (
        "share >= {}",
        "share <= {}",
        "share == {}",
        "share in [5000, {}]",
        "{} <= abs(share) or share < 0",
    ):
        assert Expression(test.format(written)).holds(values).all()
    for test in ("share > {}", "share < {}", "share != {}", "share >= {} + 0.001"):
        assert not Expression(test.format(written)).holds(values).any()


def test_a_large_code_does_not_equal_the_float32_next_to_it():
    assert (
        not Expression("district == 110101001").holds({"district": np.float32([110101000])}).any()
    )
