"""Finding a term's class from the name it is saved under. Only the classes listed here can be loaded."""

from importlib import import_module

from deciban.families.base import Term

# Imported on demand, so that filtering one message doesn't load every family.
_HOMES = {
    "bernoulli": ("bernoulli", "Bernoulli"),
    "categorical": ("categorical", "Categorical"),
    "category": ("smoothed", "SmoothedCategory"),
    "custom": ("custom", "Custom"),
    "gaussian": ("gaussian", "Gaussian"),
    "group": ("group", "Group"),
    "joint": ("joint", "Joint"),
    "kernel": ("kernel_density", "KernelDensity"),
    "number": ("smoothed", "SmoothedNumber"),
    "poisson": ("poisson", "Poisson"),
    "weighed": ("weighed", "Weighed"),
}


def term_class(family: str) -> type[Term]:
    if family not in _HOMES:
        from deciban.families.bags import BAG_TERMS

        return {term.family: term for term in BAG_TERMS}[family]
    module, name = _HOMES[family]
    found: type[Term] = getattr(import_module(f"deciban.families.{module}"), name)
    return found
