"""Every term, under the name that it is saved by. Only the classes listed here can be loaded."""

from importlib import import_module

from deciban.terms.base import Term

# Its module, its class, and what it reads if users can choose it as a family by this name. A module is
# imported on demand, so that filtering one message doesn't load every family.
_TERMS = {
    "categorical": ("textbook.categorical", "Categorical", "levels"),
    "gaussian": ("textbook.gaussian", "Gaussian", "numbers"),
    "kernel": ("textbook.kernel_density", "KernelDensity", "numbers"),
    "poisson": ("textbook.poisson", "Poisson", "numbers"),
    "lda": ("textbook.discriminant", "Linear", "numbers"),
    "qda": ("textbook.discriminant", "Quadratic", "numbers"),
    "text": ("text.featured", "FeaturedText", "bags"),
    "multinomial": ("text.textbook", "Multinomial", "bags"),
    "complement": ("text.textbook", "Complement", "bags"),
    "bernoulli": ("textbook.bernoulli", "Bernoulli", "bags"),
    "bernoulli bag": ("text.textbook", "BernoulliBag", None),
    "multinomial block": ("text.textbook", "MultinomialBlock", None),
    "complement block": ("text.textbook", "ComplementBlock", None),
    "custom": ("textbook.custom", "Custom", None),
    "joint": ("textbook.joint", "Joint", None),
    "category": ("auto.single", "SmoothedCategory", None),
    "number": ("auto.single", "SmoothedNumber", None),
    "group": ("auto.group", "Group", None),
    "block": ("auto.block", "Block", None),
    "pairs": ("auto.pairs", "Pairs", None),
    "sketch": ("auto.sketch", "Sketch", None),
    "blanks": ("auto.blanks", "Blanks", None),
}
FAMILY_NAMES = (*(name for name, (_, _, reads) in _TERMS.items() if reads), "date", "ignore")
NUMERIC_FAMILIES = tuple(name for name, (_, _, reads) in _TERMS.items() if reads == "numbers")
BAG_FAMILIES = tuple(name for name, (_, _, reads) in _TERMS.items() if reads == "bags")


def term_class(name: str) -> type[Term]:
    module, class_name, _ = _TERMS[name]
    found: type[Term] = getattr(import_module(f"deciban.terms.{module}"), class_name)
    return found
