"""Conventions of all public functions."""

import doctest
import inspect

import pytest

import cellaccord as ca

PUBLIC_OBJECTS = {
    f"{module}.{name}": getattr(getattr(ca, module), name)
    for module in ca.__all__
    for name in getattr(getattr(ca, module), "__all__", ())
} | {"write_report": ca.write_report}


@pytest.mark.parametrize("name", [name for name, item in PUBLIC_OBJECTS.items() if ">>>" in item.__doc__])
def test_examples_in_docstrings(name):
    example = doctest.DocTestParser().get_doctest(PUBLIC_OBJECTS[name].__doc__, {}, name, None, None)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_at_most_two_positional_parameters():
    for name, function in PUBLIC_OBJECTS.items():
        if inspect.isfunction(function):
            assert function.__code__.co_argcount <= 2, name
