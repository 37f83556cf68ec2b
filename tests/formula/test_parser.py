import random

import numpy as np
import pytest

import betahat as bh
from betahat.formula import expand, parse

RNG = np.random.default_rng(0)
DATA = {
    "y": RNG.normal(size=30),
    "x": RNG.uniform(1, 2, 30),
    "z": RNG.normal(size=30),
    "k": np.arange(30) % 3,
    "g": ["a", "b", None] * 10,
    "t": np.arange(30) % 2 == 0,
    "day": np.datetime64("2024-01-01") + (np.arange(30) ** 2).astype("m8[D]"),
    "floor area": RNG.normal(size=30),
    "größe.m2": RNG.normal(size=30),
}


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("I(x**2)", "I(x^2)"),
        ("I( x+z*2 )", "I(x + z * 2)"),
        ("I(x / 1000)", "I(x/1000)"),
        ("I(x*100000)", "I(x * 1e+05)"),
        ("I(x*0.50)", "I(x * 0.5)"),
        ("poly(x,2,raw=TRUE)", "poly(x, 2, raw = TRUE)"),
        ("I(g=='a')", 'I(g == "a")'),
        ("`x`", "x"),
        ("Q('floor area')", "`floor area`"),
        ("größe.m2", "größe.m2"),
        ("cut(x, [1, 2])", "cut(x, c(1, 2))"),
    ],
)
def test_terms_are_named_as_r_prints_them(typed, printed):
    assert expand(parse(f"y ~ {typed}")).labels == (printed,)


@pytest.mark.parametrize(
    ("python", "r"),
    [
        ("np.log(x) + I(z**2)", "log(x) + I(z^2)"),
        ("C(k)", "factor(k)"),
        ("C(k, Treatment(reference=2))", "relevel(factor(k), ref = '2')"),
        ("np.power(x, 3) + np.maximum(z, 0)", "I(x^3) + pmax(z, 0)"),
        ("(x + z)**2", "x * z"),
        ("poly(x, 2, raw=True)", "x + I(x^2)"),
        ("center(x) + standardize(z)", "I(x - mean(x)) + I((z - mean(z)) / sd(z))"),
    ],
)
def test_python_spellings_give_the_same_fit(python, r):
    np.testing.assert_allclose(bh.lm(f"y ~ {python}", DATA).coef, bh.lm(f"y ~ {r}", DATA).coef, rtol=1e-12)


@pytest.mark.parametrize(
    ("formula", "underlined", "says"),
    [
        ("y ~ x + * z", "*", "Unexpected '*'"),
        ("y ~ log(x + z", "(", "never closed"),
        ("y ~ x + `floor area", "`", "never closed"),
        ("y ~ floor area", "area", "backticks"),
        ("y = x", "=", "needs a ~"),
        ("~ x", "~", "needs a response"),
        ("y ~ x ~ z", "~", "one ~"),
        ("y ~ 2 * x", "2", "I(2 * x)"),
        ("y ~ 1/x", "1", "I(1/x)"),
        ("y ~ x^0.5", "0.5", "I(x^2)"),
        ("y ~ x + 'z'", "'z'", "without quotes"),
        ("y ~ x + (1 | g)", "1 | g", "Random effects"),
        ("y ~ x + dya", "dya", "Did you mean 'day'?"),
        ("y ~ . - dya", "dya", "Did you mean 'day'?"),
        ("y ~ lgo(x)", "lgo(x)", "Did you mean 'log'?"),
        ("y ~ poly(x, degre3 = 2)", "poly(x, degre3 = 2)", "Did you mean 'degree'?"),
        ("y ~ poly(k, 3)", "poly(k, 3)", "distinct values"),
        ("y ~ x:offset(z)", "offset(z)", "interaction"),
        ("y ~ __import__('os')", "__import__('os')", "no function"),
    ],
)
def test_a_mistake_is_underlined(formula, underlined, says):
    with pytest.raises(bh.FormulaError) as caught:
        bh.lm(formula, DATA)
    message, line, marks = str(caught.value).split("\n")
    assert says in message
    assert line[marks.index("^") : len(marks)] == underlined


def test_a_long_sum_is_not_deep():
    assert len(expand(parse("y ~ " + " + ".join(f"x{j}" for j in range(10_000)))).terms) == 10_000


@pytest.mark.parametrize("shape", ["({})", "I({})", "(z + {})", "abs(z + {})"])
def test_a_hundred_levels_of_nesting_are_allowed(shape):
    text = "x"
    for _ in range(100):
        text = shape.format(text)
    assert bh.lm(f"y ~ {text}", DATA).n == 30
    with pytest.raises(bh.LimitError, match="100 levels"):
        parse(f"y ~ {shape.format(text)}")


@pytest.mark.parametrize(
    "right",
    [
        "(" + " + ".join(f"x{j}" for j in range(40)) + ")^40",
        " * ".join(f"x{j}" for j in range(40)),
        " + ".join(f"x{j}" for j in range(10_001)),
        "(" * 10_000 + "x" + ")" * 10_000,
        "-" * 10_000 + "x",
        "I(" + "x^" * 10_000 + "x)",
    ],
    ids=range(6),
)
def test_formulas_past_a_limit_are_refused(right):
    with pytest.raises(bh.LimitError):
        bh.lm(f"y ~ {right}", DATA)


ATOMS = [
    "x",
    "z",
    "k",
    "g",
    "t",
    "day",
    "y",
    ".",
    "0",
    "1",
    "2",
    "3",
    "0.5",
    "1e308",
    "-1",
    "TRUE",
    "NA",
    "NULL",
    "Inf",
    "pi",
    "T",
    "'a'",
    "'2024-03-01'",
    "c(1,2)",
    "c()",
    "c('a','b')",
]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "%/%", "==", "!=", "<", ">=", "&", "|"]
ARGUMENTS = [
    "degree",
    "df",
    "knots",
    "raw",
    "ref",
    "levels",
    "labels",
    "breaks",
    "base",
    "center",
    "scale",
    "probs",
    "by",
    "na.rm",
    "Boundary.knots",
]


def random_expression(rng, functions, depth):
    choice = rng.random()
    if depth == 0 or choice < 0.25:
        return rng.choice(ATOMS[:6] if rng.random() < 0.5 else ATOMS)
    first, *others = (
        random_expression(rng, functions, depth - 1) for _ in range(rng.choice([1, 1, 2, 2, 3]))
    )
    if choice < 0.7:
        rest = "".join(f", {rng.choice(ARGUMENTS) + ' = ' if rng.random() < 0.2 else ''}{o}" for o in others)
        return f"{rng.choice(functions)}({first}{rest})"
    joined = first + "".join(f" {rng.choice(OPERATORS)} {other}" for other in others)
    return rng.choice(["{}", "({})", "I({})", "I({})", "-{}", "I(!{})"]).format(joined)


def mutated(rng, text):
    at = rng.randrange(len(text))
    return text[:at] + rng.choice(["", *"()`'\",=~\\\0\n[].e%é𝑥\ud800"]) + text[at + rng.randint(0, 1) :]


def exercise(seed, count):
    """How many of some random formulas could be fitted. Anything but a BetahatError gets out."""
    from betahat.design.evaluate import _KNOWN

    rng, fitted = random.Random(seed), 0
    functions = [*_KNOWN, *["poly", "cut", "ns", "bs", "factor", "ifelse", "scale", "relevel"] * 3]
    for _ in range(count):
        response = "y" if rng.random() < 0.8 else random_expression(rng, functions, 1)
        text = f"{response} ~ {random_expression(rng, functions, rng.randint(1, 3))}"
        text = mutated(rng, text) if rng.random() < 0.2 else text
        try:
            fit = bh.lm(text, DATA)
            str(fit), fit.equation(), fit.augment(), fit.predict(DATA, "prediction")
            fitted += 1
        except bh.BetahatError:
            pass
        except Exception as error:
            raise AssertionError(f"{text!r} raised {error!r}") from error
    return fitted


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
def test_generated_and_mutated_formulas_raise_only_our_errors():
    assert exercise(seed=0, count=2500) > 300
