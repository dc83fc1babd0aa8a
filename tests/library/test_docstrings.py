"""The examples in the docstrings work, and each public function says what it returns."""

import doctest
import inspect

import pytest
import torch

import bbb

FUNCTIONS = [name for name in bbb.__all__ if inspect.isfunction(getattr(bbb, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_says_what_it_returns(name):
    assert "Returns:" in getattr(bbb, name).__doc__


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if ">>>" in getattr(bbb, name).__doc__])
def test_its_example_works(name):
    example = doctest.DocTestParser().get_doctest(
        getattr(bbb, name).__doc__, {"bbb": bbb, "torch": torch}, name, None, 0
    )
    with bbb.seeded(0):
        assert doctest.DocTestRunner().run(example).failed == 0
