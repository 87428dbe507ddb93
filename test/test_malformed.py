from collections import Counter

import pytest

from benchmarks.support.malformed import Cases


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_malformed_input_is_decoded_or_refused_by_name(tmp_path):
    """`benchmarks/malformed.py` runs the first 10,000 seeds."""
    cases = Cases(tmp_path)
    refused = Counter(bool(cases.run(seed)[1]) for seed in range(500))
    assert min(refused[True], refused[False]) > 50
