"""The published models as torch modules that take pixels. Only a conversion or a GPU imports this, which is slow."""

from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import resnet50

from indexer.features.networks.merging import EXAMPLE_TOKENS, FRAME_TOKENS, MergingDinov2, MergingSiglip

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def pretrained(architecture: Any, folder: Path, config: transformers.PretrainedConfig) -> Any:
    """A model of transformers, loaded without its report on the weights that this part of the model does not use."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model, report = architecture.from_pretrained(folder, config=config, dtype=torch.float32, output_loading_info=True)
    if report["missing_keys"]:  # transformers would fill them with random numbers
        raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
    return model


class Normalise(nn.Module):
    """From (height, width, 3) uint8 RGB, or a stack of such, to the batch that a model was trained on."""

    def __init__(self, mean: tuple = IMAGENET_MEAN, deviation: tuple = IMAGENET_DEVIATION) -> None:
        super().__init__()
        self.mean = nn.Buffer(255 * torch.tensor(mean))
        self.deviation = nn.Buffer(255 * torch.tensor(deviation))

    def forward(self, pixels: Tensor) -> Tensor:
        values = (pixels.float() - self.mean) / self.deviation
        return values.permute(2, 0, 1)[None] if pixels.ndim == 3 else values.permute(0, 3, 1, 2)


class Dinov2(nn.Module):
    """DINOv2 small or base. Gives an image's class token (d,) and all its tokens, or those of a stack of images."""

    def __init__(self, folder: Path) -> None:
        """The configuration follows from the weights, so that a model's folder needs only those."""
        super().__init__()
        with safe_open(folder / "model.safetensors", "pt") as weights:
            (width,) = weights.get_slice("layernorm.weight").get_shape()
        config = transformers.Dinov2Config(hidden_size=width, num_attention_heads=width // 64, image_size=518)
        self.model, self.normalise = pretrained(transformers.Dinov2Model, folder, config), Normalise()

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self.tokens(self.normalise(pixels))
        return (tokens[0, 0], tokens[0]) if pixels.ndim == 3 else (tokens[:, 0], tokens)

    def tokens(self, batch: Tensor) -> Tensor:
        return self.model(batch).last_hidden_state


class Dinov2ForFrames(Dinov2):
    """The same, with alike patches merged on the way."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.model = MergingDinov2(self.model)

    def tokens(self, batch: Tensor) -> Tensor:
        return self.model(batch)


class SiglipVision(nn.Module):
    """The image tower of SigLIP 2 base. Gives an image's vector (d,), or those of a stack of images."""

    tokens_after = EXAMPLE_TOKENS

    def __init__(self, folder: Path) -> None:
        super().__init__()
        model = pretrained(transformers.SiglipVisionModel, folder, transformers.SiglipVisionConfig())
        self.tower, self.normalise = MergingSiglip(model, self.tokens_after), Normalise(mean=(0.5,), deviation=(0.5,))

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        vectors = self.tower(self.normalise(pixels))
        return (vectors[0] if pixels.ndim == 3 else vectors,)


class SiglipForFrames(SiglipVision):
    """The same, with fewer patches merged."""

    tokens_after = FRAME_TOKENS


class SiglipText(nn.Module):
    """The text tower of SigLIP 2 base without its table of tokens: from their vectors (64, d) to the text's (d,)."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        model = pretrained(transformers.SiglipTextModel, folder, transformers.SiglipTextConfig(vocab_size=256_000))
        self.positions = model.embeddings.position_embedding.weight
        self.encoder, self.norm, self.head = model.encoder, model.final_layer_norm, model.head

    def forward(self, tokens: Tensor) -> tuple[Tensor]:
        hidden = self.encoder(inputs_embeds=(tokens + self.positions)[None]).last_hidden_state
        return (self.head(self.norm(hidden[:, -1]))[0],)


class ResNetTrunk(nn.Module):
    """Gives ResNet-50's last feature map (rows, columns, d)."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        classifier = resnet50()
        classifier.load_state_dict(load_file(folder / "model.safetensors"))
        self.layers = nn.Sequential(Normalise(), *list(classifier.children())[:-2])

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        return (self.layers(pixels)[0].permute(1, 2, 0),)
