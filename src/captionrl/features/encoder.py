"""A frozen pretrained network with its own preprocessing."""

import copy
from pathlib import Path

import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from timm.layers import BatchNormAct2d
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as transforms

from captionrl.config.settings import Encoder
from captionrl.errors import UserError
from captionrl.files import replacing
from captionrl.hardware import Hardware


def build_network(name: str, pretrained: bool) -> nn.Module:
    try:
        return timm.create_model(name, pretrained=pretrained, num_classes=0, global_pool="").eval()
    except Exception as error:  # timm and the hub raise many kinds.
        raise UserError(f"Could not get the encoder '{name}' from timm: {error}") from error


def fetch_weights(name: str, target: Path) -> None:
    """Store the weights, so that extraction needs no network."""
    with replacing(target) as scratch:
        save_file(build_network(name, pretrained=True).state_dict(), scratch)


def fold_batch_norms(network: nn.Module, example: Tensor) -> nn.Module:
    """Merge each batch norm into the convolution that feeds it, unless that changes the network's output."""
    folded = copy.deepcopy(network)
    names = {module: name for name, module in folded.named_modules()}
    producers: dict[Tensor, nn.Module] = {}
    pairs = []

    def watch(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if type(module) is nn.Conv2d:
            producers[output] = module
        elif inputs[0] in producers:
            pairs.append((producers[inputs[0]], module))

    watched = (nn.Conv2d, nn.BatchNorm2d, BatchNormAct2d)
    hooks = [module.register_forward_hook(watch) for module in names if type(module) in watched]
    expected = folded(example)
    for hook in hooks:
        hook.remove()
    for convolution, norm in pairs:
        folded.set_submodule(names[convolution], fuse_conv_bn_eval(convolution, norm))  # type: ignore[type-var,arg-type]
        folded.set_submodule(names[norm], getattr(norm, "act", nn.Identity()))
    return folded if (folded(example) - expected).abs().max() <= 1e-3 * expected.abs().max() else network


class ImageEncoder:
    @torch.no_grad()
    def __init__(self, settings: Encoder, weights: Path, hardware: Hardware) -> None:
        network = build_network(settings.weights, pretrained=False)
        network.load_state_dict(load_file(weights))
        recipe = timm.data.resolve_model_data_config(network)
        self.settings = settings
        # A CPU is fastest while a batch's activations stay in its cache.
        pixels = 12 * 224**2 if hardware.device.type == "cpu" else 256 * 224**2
        self.batch = max(1, pixels // settings.size**2)
        self._size = [settings.size, settings.size]
        self._interpolation = InterpolationMode(recipe["interpolation"])
        self._mean, self._std = ([255 * value for value in recipe[key]] for key in ("mean", "std"))
        self._hardware = hardware
        example = torch.randn(1, 3, *self._size, generator=torch.Generator().manual_seed(0))
        self._network = fold_batch_norms(network, example).to(hardware.device, hardware.dtype)
        self._network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        _, self.regions, self.channels = self(torch.zeros(1, *self._size, 3, dtype=torch.uint8)).shape

    def resize(self, image: Image.Image) -> Tensor:
        """The whole image, uncropped, as uint8 [size, size, 3]."""
        pixels = transforms.resize(transforms.pil_to_tensor(image)[None], self._size, self._interpolation)
        return pixels[0].permute(1, 2, 0)

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        """uint8 [images, size, size, 3] to [images, regions, channels]."""
        pixels = pixels.to(self._hardware.device).permute(0, 3, 1, 2).float()
        normalized = transforms.normalize(pixels, self._mean, self._std, inplace=True).to(self._hardware.dtype)
        return self._network(normalized).flatten(2).transpose(1, 2)
