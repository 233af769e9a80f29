import numpy as np
import pytest

from trialwise.tables.numbering import Numbering


@pytest.mark.parametrize("step", [1, -3, 2**32, 0x1E3779B97F4A7C15])
def test_keys_keep_their_numbers_as_the_table_grows(step):
    keys = np.random.default_rng(0).permutation(30_000) * step
    numbering = Numbering()
    for stop in (1, 100, 5000, 20_000):
        numbering.add(keys[len(numbering) : stop])
        expected = np.where(np.arange(len(keys)) < stop, np.arange(len(keys)), -1)
        np.testing.assert_array_equal(numbering.find(keys), expected)
