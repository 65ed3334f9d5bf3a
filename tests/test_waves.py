import numpy as np
from conftest import make_chips
from hypothesis import given
from hypothesis import strategies as st

from experiments.cell import Cell
from experiments.waves import arrange
from sarjax.methods import make_method

CHIPS = make_chips(4, seed=0)
CELLS = st.tuples(st.sampled_from(["pretext", "pixels"]), st.integers(2, 8), st.integers(0, 2))


@given(st.lists(CELLS, max_size=12), st.integers(1, 5))
def test_each_job_comes_once_with_its_like_and_in_its_encoders_wave(described, together):
    cells = [
        Cell({}, CHIPS, np.arange(n), np.arange(n), np.arange(8, 12), make_method(method), seed, ())
        for method, n, seed in described
    ]
    wanted = [(cell, head) for cell in cells for head in ("svm", "linear", "gan")]
    waves = arrange(wanted, together)
    batches = [batch for wave in waves for batch in (wave.encoders, *wave.heads)]
    keys = {cell.encoder_key for cell in cells} | {cell.result_key(head) for cell, head in wanted}
    assert sorted(job.key for batch in batches for job in batch) == sorted(keys)
    for batch in batches:
        assert 1 <= len(batch) <= (1 if batch[0].head == "svm" else together)
        assert len({(job.head, job.cell.method) for job in batch}) == 1
    for wave in waves:
        assert {job.features for batch in wave.heads for job in batch} == {j.features for j in wave.encoders}
