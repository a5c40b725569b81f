"""Finding a term's class from the name it is saved under. Only the classes listed here can be loaded."""

from importlib import import_module

from deciban.terms.base import Term

# Imported on demand, so that filtering one message doesn't load every family.
_HOMES = {
    "bernoulli": ("textbook.bernoulli", "Bernoulli"),
    "categorical": ("textbook.categorical", "Categorical"),
    "category": ("auto.single", "SmoothedCategory"),
    "custom": ("textbook.custom", "Custom"),
    "gaussian": ("textbook.gaussian", "Gaussian"),
    "group": ("auto.group", "Group"),
    "joint": ("textbook.joint", "Joint"),
    "kernel": ("textbook.kernel_density", "KernelDensity"),
    "number": ("auto.single", "SmoothedNumber"),
    "poisson": ("textbook.poisson", "Poisson"),
    "weighed": ("weighed", "Weighed"),
}


def term_class(family: str) -> type[Term]:
    if family not in _HOMES:
        from deciban.terms.text.choice import BAG_TERMS

        return {term.family: term for term in BAG_TERMS}[family]
    module, name = _HOMES[family]
    found: type[Term] = getattr(import_module(f"deciban.terms.{module}"), name)
    return found
