import itertools

import numpy as np
import pytest
import torch
from rapidfuzz.distance import Levenshtein

from ctcasr.core.alphabet import Alphabet
from ctcasr.training.error_kernels import error_changes
from ctcasr.training.objectives import Ctc, ExpectedErrors, entropy
from ctcasr.training.optimiser import orthogonalised

LATIN, CHINESE = Alphabet(("", " ", "a", "b"), 0), Alphabet(("", " ", "你", "好"), 0)


def errors(alphabet, path, reference):
    text = alphabet.decode(label for label, _ in itertools.groupby(path))
    if alphabet is CHINESE:
        return Levenshtein.distance(reference.replace(" ", ""), text.replace(" ", ""))
    return Levenshtein.distance(reference.split(), text.split())


def test_entropy_leaves_out_the_padding():
    logits = torch.randn(6, 2, 4, generator=torch.Generator().manual_seed(0))
    heard = torch.cat([logits[:6, 0], logits[:2, 1]])
    torch.testing.assert_close(
        entropy(logits, [6, 2]), torch.distributions.Categorical(logits=heard).entropy().sum()
    )


@pytest.mark.parametrize("alphabet", [LATIN, CHINESE])
def test_error_changes_equal_decoding_each_changed_path(alphabet):
    rng = np.random.default_rng(0)
    for _ in range(150):
        path = rng.integers(0, 4, rng.integers(1, 16))
        reference = alphabet.decode(rng.integers(1, 4, rng.integers(0, 10)))
        changes, spelled = (
            np.zeros((len(path), 4), np.float32),
            np.array(alphabet.encode(reference), np.int64),
        )
        total = error_changes(path, changes == 0, spelled, 1, alphabet is CHINESE, changes)
        assert total == errors(alphabet, path, reference)
        for t, label in np.ndindex(changes.shape):
            assert (
                changes[t, label] == errors(alphabet, [*path[:t], label, *path[t + 1 :]], reference) - total
            )


@pytest.mark.parametrize(("alphabet", "reference"), [(LATIN, "a b"), (LATIN, "ab"), (CHINESE, "你好")])
def test_sampled_gradient_approaches_exact_enumeration(alphabet, reference):
    logits = torch.randn(4, 1, 4, generator=torch.Generator().manual_seed(1), requires_grad=True)
    chances = logits[:, 0].softmax(1)
    exact = sum(
        chances[range(4), path].prod() * errors(alphabet, path, reference)
        for path in itertools.product(range(4), repeat=4)
    )
    sampled = ExpectedErrors(alphabet, paths=8000)(logits, [4], [reference], [np.random.default_rng(0)])
    assert sampled.item() == pytest.approx(exact.item(), abs=0.03)
    expected, actual = (torch.autograd.grad(loss, logits)[0] for loss in (exact, sampled))
    assert expected.abs().max() > 0.04
    assert (actual - expected).abs().max() < 0.006


def test_ctc_check_value():
    frames = torch.tensor([[0.2, 0.7, 0.1], [0.3, 0.2, 0.5], [0.4, 0.1, 0.5]]).log()[:, None]
    loss = Ctc(Alphabet(("", "a", "b"), 0))(frames, [3], ["ab"], [])
    assert torch.exp(-loss).item() == pytest.approx(0.510, abs=1e-5)


@pytest.mark.parametrize("shape", [(2, 16, 40), (1, 40, 16)])
def test_orthogonalised_is_near_the_polar_factor(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalised(matrices) - left @ right, 2).max() < 0.35
