"""Pretrained networks of timm and torchvision, cut before their pooling.

Each gives a map [images, channels, rows, columns], and its class token [images, channels] if it has one.
"""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
from torch import Tensor, nn

from captionrl.config.exported import Preprocessing
from captionrl.errors import UserError
from captionrl.tensor_files import save_tensors

FORMAT = 1
TORCHVISION = "torchvision/"  # Followed by a model's name and, after a full stop, that of its weights.


def _from_tokens(tokens: Tensor, has_class_token: bool, other_tokens: int) -> tuple[Tensor, Tensor | None]:
    side = math.isqrt(tokens.shape[1] - other_tokens)
    patches = tokens[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
    return patches, tokens[:, 0] if has_class_token else None


class TimmBackbone(nn.Module):
    def __init__(self, name: str, size: int, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        network: Any = timm.create_model(name, num_classes=0).eval()
        network.load_state_dict(weights)
        if hasattr(network, "set_input_size") and network.pretrained_cfg["input_size"][1] != size:
            network.set_input_size(img_size=(size, size))  # Resamples the position embeddings.
        self.network = network.eval()
        found = self._features(torch.zeros(1, 3, size, size))
        self.channels_first = found.dim() == 4 and found.shape[2] == found.shape[3]
        if self.channels_first:  # Some have further layers, such as a norm, between their pooling and their classifier.
            network.reset_classifier(0, "")
            network.eval()

    def _features(self, pixels: Tensor) -> Tensor:
        found = self.network.forward_features(pixels)
        return found[-1] if isinstance(found, list) else found  # Of several branches, the one with the most channels.

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        found = self._features(pixels)
        if self.channels_first:
            unpooled = self.network.forward_head(found)
            return unpooled if unpooled.dim() == 4 else found, None
        if found.dim() == 4:
            return found.permute(0, 3, 1, 2), None
        if found.shape[1] <= 2:  # Its patches were dropped, and only its class tokens are left.
            return self.network.forward_intermediates(pixels, indices=1, intermediates_only=True)[0], found[:, 0]
        summarised = getattr(self.network, "global_pool", None) == "token"
        return _from_tokens(found, summarised, getattr(self.network, "num_prefix_tokens", 0))


class TorchvisionBackbone(nn.Module):
    """They share no method for their features, so the last output that still has several places is caught."""

    def __init__(self, name: str, size: int, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        options: dict[str, Any] = {"image_size": size} if name.startswith("vit_") else {}
        if name in ("inception_v3", "googlenet"):  # As torchvision builds them when it loads their weights itself.
            auxiliary = any(key.lower().startswith("aux") for key in weights)
            options = {"transform_input": True, "init_weights": False, "aux_logits": auxiliary}
        self.network = torchvision.models.get_model(name, **options).eval()
        self.network.load_state_dict(weights)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        caught = [pixels]

        def catch(_: nn.Module, __: object, output: object) -> None:
            if isinstance(output, Tensor) and output.shape[2:].numel() > 1:
                caught[0] = output

        with ExitStack() as hooks:
            for name, module in self.network.named_modules():
                if not name.startswith("classifier"):
                    hooks.enter_context(module.register_forward_hook(catch))
            self.network(pixels)
        return (caught[0], None) if caught[0].dim() == 4 else _from_tokens(caught[0], True, 1)


def backbone(name: str, size: int, weights: Mapping[str, Tensor]) -> nn.Module:
    if name.startswith(TORCHVISION):
        return TorchvisionBackbone(name.removeprefix(TORCHVISION).partition(".")[0], size, weights)
    return TimmBackbone(name, size, weights)


def _pretrained(name: str) -> tuple[nn.Module, Mapping[str, Any]]:
    if not name.startswith(TORCHVISION):
        network = timm.create_model(name, pretrained=True, num_classes=0)
        return network, timm.data.resolve_model_data_config(network)
    model, _, tag = name.removeprefix(TORCHVISION).partition(".")
    weights = torchvision.models.get_model_weights(model)[tag.upper() or "DEFAULT"]
    recipe = vars(weights.transforms())
    recipe = recipe | {"interpolation": recipe["interpolation"].value}
    return torchvision.models.get_model(model, weights=weights), recipe


def fetch_weights(name: str, target: Path) -> None:
    """Store the weights and their preprocessing, so that extraction needs no network."""
    try:
        network, recipe = _pretrained(name)
    except Exception as error:  # The libraries and the hub raise many kinds.
        raise UserError(f"Could not get the encoder '{name}': {type(error).__name__}: {error}") from error
    save_tensors(target, network.state_dict(), {key: recipe[key] for key in Preprocessing.model_fields}, FORMAT)
