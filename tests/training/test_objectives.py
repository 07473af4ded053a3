import itertools

import numpy as np
import pytest
import torch
from rapidfuzz.distance import Levenshtein

from ctcasr.core.alphabet import Alphabet
from ctcasr.training.expected_errors import ExpectedErrors, error_changes
from ctcasr.training.losses import Ctc, divergence, entropy, ignoring_style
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


def test_a_plain_text_is_as_likely_as_all_its_styles_together():
    alphabet = Alphabet(("", " ", "a", "A", ".", "-", "'"), 0)
    logits = torch.randn(4, 1, 7, generator=torch.Generator().manual_seed(0), requires_grad=True)
    chances, plain = logits[:, 0].softmax(1), [0, 1, 2, 2, 0, 1, 6]
    exact = -sum(
        chances[range(4), path].prod()
        for path in itertools.product(range(7), repeat=4)
        if [label for label, _ in itertools.groupby(plain[at] for at in path) if label] == [2, 1, 2]
    ).log()
    loss = Ctc(alphabet)(ignoring_style(logits, ["a a"], alphabet), [4], ["a a"], [])
    torch.testing.assert_close(loss, exact)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits)[0] for each in (loss, exact)))
    torch.testing.assert_close(ignoring_style(logits, ["A a."], alphabet), logits.log_softmax(2))


def test_divergence_equals_torchs():
    logits, targets = torch.randn(2, 6, 1, 4, generator=torch.Generator().manual_seed(0))
    pair = [torch.distributions.Categorical(logits=each[:4]) for each in (targets, logits)]
    torch.testing.assert_close(
        divergence(logits, targets, [4]), torch.distributions.kl_divergence(*pair).sum()
    )


@pytest.mark.parametrize("shape", [(2, 16, 40), (1, 40, 16)])
def test_orthogonalised_is_near_the_polar_factor(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalised(matrices) - left @ right, 2).max() < 0.35
