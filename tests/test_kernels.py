"""The indexer's compiled kernels against plain NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from indexer.encoding import panels, tree
from indexer.encoding.fields import Tokens
from indexer.engines.base import Blobs
from indexer.engines.embedded.postings import Postings, token_scores
from indexer.engines.embedded.signs import LEVEL, SIGN_COSINE, Signs
from indexer.engines.products import best_products
from indexer.features.sift import root_sift

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(1, 70), st.integers(1, 5))
def test_best_products(seed, width, count):
    random = np.random.default_rng(seed)
    vectors, queries = (
        random.integers(-128, 128, (6, count, width), np.int8),
        random.integers(-128, 128, (2, width), np.int8),
    )
    expected = np.einsum("fvd,qd->fqv", vectors.astype(int), queries.astype(int))
    products, which = best_products([Blobs.of([*map(bytes, vectors)])], 6, queries)
    assert (products == expected.max(axis=2)).all() and (which == expected.argmax(axis=2)).all()


@given(seeds, st.integers(1, 200), st.integers(1, 150))
def test_estimates_from_signs(seed, width, frames):
    vectors = np.random.default_rng(seed).integers(-128, 128, (frames, 3, width), np.int8)
    signs, query = Signs.of(vectors), vectors[0, 0]
    residuals, asked = vectors - signs.centre, query - signs.centre
    step = max(1e-6, LEVEL * np.sqrt(np.mean(asked.astype(float) ** 2)))
    rounded = np.where(asked > 0, 1, -1) * (2 * np.minimum(3, abs(asked) // step) + 1)
    unit = asked @ asked / (rounded @ asked + 1e-6) / np.sqrt(width) / SIGN_COSINE
    between = np.linalg.norm(residuals, axis=2) * unit * (np.where(residuals > 0, 1, -1) @ rounded)
    expected = (query @ signs.centre + residuals @ signs.centre + between).max(axis=1)
    np.testing.assert_allclose(signs.products(query)[:frames], expected, rtol=1e-3, atol=1)


@given(seeds, st.sampled_from([1, 2, 10**9]), st.integers(0, 30))
def test_token_scores(seed, gap, most):
    """With an id for every place, with a few holes, and with ids far apart."""
    random = np.random.default_rng(seed)
    lists = [Tokens(gap * random.permutation(30)[: random.integers(most + 1)], scale) for scale in range(1, 9)]
    postings, ids, weights = Postings.of(lists), gap * random.permutation(40)[:20], random.random(20, np.float32)
    expected = [weights[np.isin(ids, own.ids)].sum() * own.scale for own in lists]
    np.testing.assert_allclose(token_scores(postings, ids, weights), expected, rtol=1e-5)
    assert [(sorted(ids), scale) for ids, scale in postings.lists()] == [(sorted(ids), scale) for ids, scale in lists]


@given(seeds, st.integers(1, 100), st.integers(1, 6))
def test_nearest_centres(seed, centres, count):
    random = np.random.default_rng(seed)
    vectors, centres = random.random((70, 16), np.float32) / 4, random.random((centres, 16), np.float32) / 4
    distances = np.linalg.norm(vectors[:, None] - centres, axis=2)
    found = np.take_along_axis(distances, tree.nearest_centres(vectors, centres, count), 1)
    np.testing.assert_allclose(found, np.sort(distances)[:, :count], atol=2e-4)


@given(seeds, st.integers(1, 20), st.integers(1, 40), st.integers(1, 20))
def test_products_of_panels(seed, rows, vectors, pairs):
    random = np.random.default_rng(seed)
    left, right = (random.integers(-7000, 7000, (count, 2 * pairs), np.int16) for count in (24, vectors))
    laid_out = panels.as_panels(right)
    products = np.zeros((24, len(laid_out) * panels.PANEL), np.int32)
    panels.multiply(left, rows, laid_out, products)
    assert (products[:rows, :vectors] == left[:rows].astype(int) @ right.T).all()


@given(seeds)
def test_recentre(seed):
    random = np.random.default_rng(seed)
    vectors, owners, centres = (
        random.random((20, 8), np.float32),
        random.integers(0, 9, 20, np.int32),
        random.random((9, 8), np.float32),
    )
    expected = [vectors[owners == k].mean(axis=0) if k in owners else centres[k].copy() for k in range(9)]
    tree._recentre(centres, vectors, owners)
    np.testing.assert_allclose(centres, expected, atol=1e-5)


def test_signatures(lexicon, frames):
    vocabulary, roots = lexicon.vocabulary, root_sift(frames[0].descriptors)
    prototypes = vocabulary.nearest(roots, 3)
    signs = (roots @ vocabulary.rotation)[:, None] > (vocabulary.prototypes @ vocabulary.rotation)[prototypes]
    assert (vocabulary.signatures(roots, prototypes) == np.packbits(signs, axis=2, bitorder="little").view("<u8")).all()


def test_nearest_tokens(lexicon, frames):
    vocabulary, roots = lexicon.vocabulary, root_sift(frames[0].descriptors)
    prototypes, children = vocabulary.nearest(roots, 3), vocabulary.children.astype(int)
    rounded = (roots * tree.BYTE_SCALE + 0.5).astype(int)[:, None]
    expected = np.sort(((children[prototypes].reshape(len(roots), -1, 128) - rounded) ** 2).sum(axis=2))[:, :4]
    found = children.reshape(-1, 128)[vocabulary.tokens(roots, prototypes, 4)]
    assert (((found - rounded) ** 2).sum(axis=2) == expected).all()
