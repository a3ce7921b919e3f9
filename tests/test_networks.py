"""The networks on their runtime: equal to the stock models, converted once, and on the right device."""

import json
import locale
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer

import numba
import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import constants
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from torchvision.models import resnet50

from indexer.errors import BadInput, Unavailable
from indexer.features.networks import (
    NETWORKS,
    PATCH_NETWORK,
    SEMANTIC_NETWORK,
    VIEW_NETWORK,
    conversion,
    device,
    dinov2,
    siglip2,
)
from indexer.features.networks.cpu import OpenVinoRunner, compile_model
from indexer.features.networks.gpu import TorchRunner
from indexer.features.networks.graph import Graph, Input
from indexer.features.networks.hub import Model
from indexer.features.networks.merging import EXAMPLE_TOKENS, FRAME_TOKENS, MergingDinov2, MergingSiglip, groups
from indexer.features.networks.network import PATCHES
from indexer.features.networks.products import ConvolutionForm, MatrixForm
from indexer.features.networks.quantisation import Channels, linear_layers, quantise
from indexer.features.networks.vino import ops, ov
from indexer.features.vectors import unit
from tests.helpers import photo

IMAGENET = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def as_batch(image, mean, deviation):
    return torch.tensor((image / 255 - mean) / deviation).float().permute(2, 0, 1)[None]


def cosines(ours, expected):
    expected = np.asarray(expected)
    return (unit(ours.reshape(expected.shape)) * unit(expected)).sum(axis=-1)


@cache
def published(architecture, model):
    """As a user of transformers would load it, with the publisher's own configuration."""
    return architecture.from_pretrained(model.name, revision=model.revision).requires_grad_(False)


def stock_dinov2(image, adapter=dinov2.SMALL):
    return published(transformers.Dinov2Model, adapter.graph.model)(as_batch(image, *IMAGENET)).last_hidden_state[0]


@pytest.mark.parametrize(
    ("network", "rows", "columns"),
    # One row of five is a special case of interpolation, and makes as many tokens as heads. 37 by 37 needs none.
    [("dinov2", 15, 20), ("dinov2", 11, 7), ("dinov2", 1, 5), ("dinov2", 37, 37), ("dinov2-base", 6, 8)],
)
def test_dinov2_is_near_the_stock_model_on_any_grid(network, rows, columns):
    adapter, image = NETWORKS[network].adapter, photo("motorcycle_right", (14 * columns, 14 * rows))[::-1]
    (ours,), expected = adapter.run([image], 1), stock_dinov2(image, adapter)
    assert ours.patches.shape == (rows, columns, NETWORKS[network].width)
    assert cosines(ours.whole, expected[0]) > 0.985 and cosines(ours.patches, expected[1:]).mean() > 0.98


@pytest.mark.parametrize(
    "image", [photo("hubble_deep_field"), np.full((30, 50, 3), 255, np.uint8)], ids=["sky", "blank"]
)
@pytest.mark.parametrize("network", [SEMANTIC_NETWORK, SEMANTIC_NETWORK.for_frames], ids=["example", "frame"])
def test_siglip_is_near_the_stock_model(image, network):
    (ours,) = network.embed([image])
    batch = as_batch(SEMANTIC_NETWORK.adapter.fit(image, 0), 0.5, 0.5)
    expected = published(transformers.SiglipModel, siglip2.MODEL).vision_model(batch)
    assert ours.whole.shape == (SEMANTIC_NETWORK.width,)
    assert cosines(ours.whole, expected.pooler_output[0]) > 0.98


def test_siglip_without_merging_is_the_stock_model_and_merges_each_picture_of_a_batch_alone():
    stock = published(transformers.SiglipModel, siglip2.MODEL).vision_model
    batch = torch.cat([as_batch(photo(name, (224, 224)), 0.5, 0.5) for name in ("coffee", "rocket")])
    np.testing.assert_allclose(MergingSiglip(stock, {})(batch[:1]), stock(batch[:1]).pooler_output, atol=1e-3)
    for merging in MergingSiglip(stock, EXAMPLE_TOKENS), MergingSiglip(stock, FRAME_TOKENS):
        assert cosines(merging(batch)[1:].numpy(), merging(batch[1:])) > 0.999


@given(st.integers(0, 1000), st.integers(1, 6), st.booleans())
def test_tokens_that_are_the_same_are_merged_before_any_others(seed, count, equally_important):
    random = np.random.default_rng(seed)
    kinds = random.permutation(np.r_[np.arange(count), random.integers(count, size=9)])
    keys = torch.tensor(random.standard_normal((count, 16), np.float32)[kinds])[None]
    importance = torch.tensor(random.uniform(1 if equally_important else 0.01, 1, (1, 1, len(kinds)))).float()
    (members,) = groups(keys, importance, count).numpy()
    assert ((members.T @ members) == (kinds == kinds[:, None])).all()
    (members,) = groups(keys, importance, count + 3).numpy()
    assert (members.sum(axis=0) == 1).all() and members.sum(axis=1).all()


def test_dinov2_that_keeps_every_token_is_the_stock_model():
    image = photo("coffee", (70, 42))
    merging = MergingDinov2(published(transformers.Dinov2Model, dinov2.SMALL.graph.model), kept=15)
    np.testing.assert_allclose(merging(as_batch(image, *IMAGENET))[0], stock_dinov2(image), atol=1e-3)


@pytest.mark.parametrize("size", [(600, 400), (2000, 9)])
def test_a_frames_merged_patches_are_near_the_stock_models_and_a_small_thing_keeps_its_own(size):
    image = dinov2.SMALL.fit(photo("rocket", size), PATCHES).copy()
    image[:14, 28:42] = photo("chelsea", (14, 14))
    (ours,), expected = PATCH_NETWORK.for_frames.adapter.run([image], 1), stock_dinov2(image)
    likeness = cosines(ours.patches, expected[1:])
    assert cosines(ours.whole, expected[0]) > 0.95 and likeness.mean() > 0.9 and likeness[2] > 0.9


def test_a_view_of_a_blurred_window_is_as_the_stock_model_sees_it():
    image = dinov2.SMALL.fit(photo("rocket", (24, 24)), 64)
    (ours,), expected = VIEW_NETWORK.adapter.run([image], 1), stock_dinov2(image)
    assert cosines(ours.patches, expected[1:]).mean() > 0.998


def test_words_equal_the_stock_text_tower():
    texts = ["A red Double-Decker bus", "東京タワー", "long " * 200]
    tokenizer = transformers.AutoTokenizer.from_pretrained(siglip2.MODEL.name, revision=siglip2.MODEL.revision)
    lowered = [text.lower() for text in texts]
    tokens = tokenizer(lowered, padding="max_length", max_length=64, truncation=True, return_tensors="pt").input_ids
    expected = published(transformers.SiglipModel, siglip2.MODEL).text_model(tokens).pooler_output
    assert cosines(SEMANTIC_NETWORK.embed_text(texts), expected).min() > 0.999


def test_words_find_their_pictures():
    named = {"chelsea": "a cat", "coffee": "a cup of coffee", "rocket": "a rocket"}
    pictures = np.stack([seen.whole for seen in SEMANTIC_NETWORK.embed([photo(name) for name in named])])
    likeness = unit(SEMANTIC_NETWORK.embed_text(list(named.values()))) @ unit(pictures).T
    assert likeness.argmax(axis=1).tolist() == [0, 1, 2]


def test_any_text_is_only_text():
    vectors = SEMANTIC_NETWORK.embed_text(["", "bad \udcff byte\0", " cat\n", "cat", "<pad>"])
    assert np.isfinite(vectors).all() and (vectors[2] == vectors[3]).all()
    assert 1 not in siglip2._tokenizer().encode("<eos>", add_special_tokens=False).ids
    assert SEMANTIC_NETWORK.embed_text([]).shape == (0, SEMANTIC_NETWORK.width)


def test_resnet_equals_torchvision():
    adapter, stock, image = NETWORKS["resnet50"].adapter, resnet50().eval(), photo("chelsea", (96, 32))
    stock.load_state_dict(load_file(adapter.graph.model.folder() / "model.safetensors"))
    maps = torch.nn.Sequential(*list(stock.children())[:-2])(as_batch(image, *IMAGENET)).detach()
    assert cosines(adapter.run([image], 1)[0].whole, (maps**3).mean(dim=(2, 3))[0] ** (1 / 3)) > 0.99


def test_the_torch_runner_equals_the_stock_model():
    """It is the code that a GPU runs, here on the processor."""
    image = np.rot90(photo("coffee", (70, 42)))
    whole, tokens = TorchRunner(dinov2.SMALL.graph, "cpu")([image], 1)
    np.testing.assert_allclose(tokens, stock_dinov2(image), atol=1e-3)
    assert (whole == tokens[0]).all()


def test_calls_that_wait_for_the_gpu_go_in_batches_and_get_their_own_answers():
    runner, batches = TorchRunner(dinov2.SMALL.graph, "cpu"), []
    images = [photo(name, (width, 28)) for name in ("coffee", "chelsea", "rocket") for width in (28, 42)]
    alone = [runner([image], 1) for image in images]
    runner.module.register_forward_pre_hook(lambda _, inputs: batches.append(inputs[0].shape))
    with ThreadPoolExecutor(len(images)) as threads:
        with runner.turn:
            together = threads.map(lambda image: runner([image], 1), images)
            while len(runner.waiting) < len(images):
                time.sleep(0.001)
        for (whole, tokens), expected in zip(together, alone, strict=True):
            np.testing.assert_allclose(np.vstack([whole, tokens]), np.vstack(expected), atol=1e-3)
    assert sorted(batches) == [(3, 28, 28, 3), (3, 28, 42, 3)]


def test_threads_that_call_at_once_get_their_own_answers():
    images = [photo("coffee", (14 * columns, 42)) for columns in range(2, 10)]
    alone = [PATCH_NETWORK.adapter.run([image], 1)[0].patches for image in images]
    with ThreadPoolExecutor(4) as threads:
        together = threads.map(lambda image: PATCH_NETWORK.adapter.run([image], 1)[0].patches, images)
    assert all((first == second).all() for first, second in zip(alone, together, strict=True))
    assert cosines(PATCH_NETWORK.adapter.run(images[-1:], 2)[0].patches, alone[-1]).min() > 0.99


@given(st.integers(1, 5000), st.integers(1, 40))
def test_any_shape_gets_about_the_same_number_of_patches(long, short):
    rows, columns = np.array(dinov2.SMALL.fit(np.zeros((short, long, 3), np.uint8), 300).shape[:2]) / dinov2.PATCH
    assert rows % 1 == columns % 1 == 0 and 190 <= rows * columns <= 410


class UnclippedMatrixForm(MatrixForm):
    """With weights that a processor without VNNI does not clip, so that any processor can test this form."""

    rounded = ConvolutionForm().rounded


FORMS = pytest.mark.parametrize("form", [UnclippedMatrixForm(), ConvolutionForm()], ids=["matrix", "convolution"])


def in_int8(tokens, usual, weights, bias, form, through_gelu=False):
    """A linear layer's output for `tokens`, when it was calibrated on the `usual` inputs."""
    parameter = ops.parameter([1, -1, tokens.shape[1]], np.float32)
    product = ops.matmul(ops.gelu(parameter, "tanh") if through_gelu else parameter, weights, False, True)
    model = ov.Model([ops.add(product, bias[None, None])], [parameter])
    quantise(model, [Channels(usual.mean(0), usual.std(0), usual.min(0), usual.max(0))], form)
    assert not linear_layers(model)  # none is left in floating point
    return compile_model(model, 1)(tokens[None])[0][0]


@FORMS
@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([1, 300]), st.sampled_from([0, 20]))
def test_int8_bears_loud_channels_and_channels_far_from_zero(form, seed, loud, offset):
    random = np.random.default_rng(seed)
    usual, weights, bias = (random.standard_normal(shape, np.float32) for shape in ((200, 64), (32, 64), 32))
    usual[:, 5], weights[:, 5], usual[:, 6] = usual[:, 5] * loud, weights[:, 5] / loud, usual[:, 6] + offset
    assert cosines(in_int8(usual[:9], usual, weights, bias, form), usual[:9] @ weights.T + bias).min() > 0.999


@FORMS
@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([1, 300]))
def test_int8_bears_a_token_that_leaves_a_gelu_louder_than_any_before(form, seed, loud):
    random = np.random.default_rng(seed)
    tokens, weights, bias = (random.standard_normal(shape, np.float32) for shape in ((200, 64), (32, 64), 32))
    usual = torch.nn.functional.gelu(torch.tensor(tokens)).numpy()
    tokens[3], tokens[8] = tokens[3] * loud, -100
    expected = torch.nn.functional.gelu(torch.tensor(tokens[:9])).numpy() @ weights.T + bias
    assert cosines(in_int8(tokens[:9], usual, weights, bias, form, through_gelu=True), expected).min() > 0.999


@given(st.integers(0, 1000), st.sampled_from([0, 5, -5]))
def test_no_two_neighbouring_products_overflow_16_bits(seed, mean):
    weights = np.random.default_rng(seed).normal(mean, 1, (8, 6)).astype(np.float32)
    rounded = ConvolutionForm().rounded(weights)
    assert np.abs(255 * rounded.levels.astype(int).reshape(8, 3, 2).sum(axis=2)).max() < 2**15
    assert (np.abs(rounded.weights - weights) <= 0.501 * rounded.steps).all()


class Doubler(torch.nn.Module):
    """A model that converts in a moment, and counts how often it is built."""

    built = 0

    def __init__(self, folder):
        super().__init__()
        Doubler.built += 1
        self.factors = torch.nn.Buffer(load_file(folder / "model.safetensors")["factors"])

    def forward(self, values):
        return (values * self.factors,)


@pytest.fixture
def doubler(tmp_path, monkeypatch):
    """Its graph, with a folder of models and an empty cache."""
    (tmp_path / "some" / "model").mkdir(parents=True)
    save_file({"factors": torch.tensor([2.0, 4, 8])}, tmp_path / "some" / "model" / "model.safetensors")
    monkeypatch.setenv("RESIGHT_MODELS", str(tmp_path))
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Doubler, "built", 0)
    return Graph("doubler", Model("some/model", "first"), f"{__name__}:Doubler", (Input((2, 3), free=(0,)),))


def works(graph):
    return OpenVinoRunner(graph)([np.ones((1, 3), np.float32)], 1)[0].tolist() == [[2, 4, 8]]


def test_a_graph_is_converted_once_for_each_revision(doubler, capsys):
    with ThreadPoolExecutor(3) as threads:
        assert all(threads.map(works, [doubler] * 3))
    assert Doubler.built == 1 and capsys.readouterr().err.count("preparing doubler") == 1
    assert works(replace(doubler, model=Model("some/model", "second"))) and Doubler.built == 2


def test_a_kernel_can_be_compiled_while_a_graph_is_converted(doubler, monkeypatch):
    larger, results = numba.njit(lambda first, second: max(first, second)), []

    def forward(self, values):
        results.append(threads.submit(larger, 1, 2))
        wait(results, timeout=1)
        return (values * self.factors,)

    monkeypatch.setattr(Doubler, "forward", forward)
    with ThreadPoolExecutor(1) as threads:
        assert works(doubler) and results[0].result() == 2


@pytest.mark.parametrize("suffix", [".xml", ".bin"])
def test_a_damaged_cache_is_mended(doubler, suffix):
    assert works(doubler)
    conversion.cache_path(doubler).with_suffix(suffix).write_bytes(b"<")
    assert works(doubler) and works(doubler) and Doubler.built == 2


def test_loading_a_network_leaves_the_locale_alone():
    runner, seen = OpenVinoRunner(PATCH_NETWORK.adapter.graph), {locale.setlocale(locale.LC_CTYPE)}
    with ThreadPoolExecutor(1) as threads:
        first_call = threads.submit(runner, [np.zeros((28, 28, 3), np.uint8)], 1)
        while wait([first_call], timeout=0.002).not_done:
            seen.add(locale.setlocale(locale.LC_CTYPE))
    assert first_call.result() and len(seen) == 1


def test_a_cache_that_cannot_be_written_is_done_without(doubler, tmp_path, capsys):
    (tmp_path / "cache").touch()
    assert works(doubler) and "HF_HOME" in capsys.readouterr().err


def test_missing_or_damaged_weights_are_named(doubler, tmp_path):
    weights = tmp_path / "some" / "model" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:20])
    with pytest.raises(Unavailable, match="does not hold some/model whole"):
        works(doubler)
    weights.unlink()
    with pytest.raises(Unavailable, match=r"model\.safetensors is missing"):
        works(doubler)


def test_a_download_is_announced_with_its_size(tmp_path, monkeypatch, capsys):
    revision, content = "a" * 40, bytes(3_000_000)

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            for name, value in ("X-Repo-Commit", revision), ("ETag", '"tag"'), ("Content-Length", len(content)):
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, kwargs={"poll_interval": 0.01}).start()
        template = f"http://127.0.0.1:{hub.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        try:
            folder = Model("some/model", revision).folder()
        finally:
            hub.shutdown()
    said = capsys.readouterr().err
    assert "some/model (3 MB)" in said and "100%" in said
    assert Model("some/model", revision).folder() == folder and not capsys.readouterr().err


WATCHED = """
import json, sys
calls = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "os.fork", "subprocess.Popen"):
        calls.append(f"{event} {arguments}")
        raise PermissionError(event)
sys.addaudithook(refuse)
import numpy as np
from indexer.features.networks import PATCH_NETWORK, SEMANTIC_NETWORK
for network in PATCH_NETWORK, SEMANTIC_NETWORK:
    network.embed([np.zeros((9, 9, 3), np.uint8)], patches=4)
import openvino_telemetry
consent = openvino_telemetry.Telemetry().consent
print(json.dumps([calls, consent, sorted({"torch", "transformers"} & set(sys.modules))]))
"""


def test_a_cached_network_needs_no_torch_and_calls_nobody(tmp_path):
    """In a new home, and outside CI, since the telemetry keeps quiet there of its own accord."""
    for network in PATCH_NETWORK, SEMANTIC_NETWORK:
        network.embed([photo("coffee")], patches=4)
    plain = {"PATH": os.defpath, "HOME": str(tmp_path), "RESIGHT_DEVICE": "cpu"}
    caches = {"HF_HUB_CACHE": constants.HF_HUB_CACHE, "HF_ASSETS_CACHE": constants.HF_ASSETS_CACHE}
    models = {name: value for name, value in os.environ.items() if name == "RESIGHT_MODELS"}
    done = subprocess.run([sys.executable, "-c", WATCHED], env=plain | caches | models, capture_output=True, text=True)
    assert not done.stderr and json.loads(done.stdout) == [[], False, []]
    assert not (tmp_path / "intel").exists()  # where the telemetry would keep its id


@pytest.fixture
def old_gpu(monkeypatch):
    """A GPU that the driver reports, and for which torch has no kernels."""

    def fail(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nand much advice")

    monkeypatch.setattr(device, "_has_gpu", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)


def test_a_gpu_that_is_too_old_gives_way_to_the_processor(old_gpu, monkeypatch, capsys):
    monkeypatch.delenv("RESIGHT_DEVICE", raising=False)
    assert device.choose_device() == "cpu"
    (line,) = capsys.readouterr().err.splitlines()
    assert "using the processor" in line and "no kernel image" in line


def test_the_user_chooses_the_device(old_gpu, monkeypatch, capsys):
    monkeypatch.setenv("RESIGHT_DEVICE", "CPU")
    assert device.choose_device() == "cpu" and not capsys.readouterr().err
    monkeypatch.setenv("RESIGHT_DEVICE", "gpu")
    with pytest.raises(BadInput, match="auto, cpu, cuda"):
        device.choose_device()
    monkeypatch.setenv("RESIGHT_DEVICE", "cuda:1")
    with pytest.raises(Unavailable, match=r"cuda:1.*no kernel image"):
        device.choose_device()
    monkeypatch.setattr(device, "_fault", lambda gpu: None)
    assert device.choose_device() == "cuda:1"


RACING = """
import sys, threading, time
from indexer.features.networks.vino import ov
model = ov.Core().compile_model(sys.argv[1], "CPU")
tensors, start = [model.create_infer_request().get_input_tensor() for _ in range(8)], time.monotonic() + 0.3
sys.setswitchinterval(1e-6)
def use(tensor):
    while time.monotonic() < start:
        pass
    tensor.data.fill(1)
for tensor in tensors:
    threading.Thread(target=use, args=[tensor]).start()
"""


def test_threads_that_use_their_first_tensors_at_once_do_not_deadlock(tmp_path):
    number = ops.parameter([1], ov.Type.f32)
    ov.save_model(ov.Model([ops.relu(number)], [number]), path := tmp_path / "model.xml")
    assert subprocess.run([sys.executable, "-c", RACING, path], timeout=60).returncode == 0
