"""A frozen pretrained network with its own preprocessing."""

import copy
from pathlib import Path

import torch
from PIL import Image
from timm.layers import BatchNormAct2d
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as transforms

from captionrl.config.exported import Preprocessing
from captionrl.config.settings import Encoder
from captionrl.errors import UserError
from captionrl.features.backbones import FORMAT, backbone
from captionrl.hardware import Hardware
from captionrl.tensor_files import load_tensors


def fold_batch_norms(network: nn.Module, example: Tensor) -> tuple[nn.Module, Tensor]:
    """Merge each batch norm into the convolution that feeds it, unless that changes the output, which comes too."""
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
    expected = folded(example)[0]
    for hook in hooks:
        hook.remove()
    for convolution, norm in pairs:
        folded.set_submodule(names[convolution], fuse_conv_bn_eval(convolution, norm))  # type: ignore[type-var,arg-type]
        folded.set_submodule(names[norm], getattr(norm, "act", nn.Identity()))
    return folded if (folded(example)[0] - expected).abs().max() <= 1e-3 * expected.abs().max() else network, expected


class ImageEncoder:
    @torch.no_grad()
    def __init__(
        self, settings: Encoder, weights: Path, hardware: Hardware, recipe: Preprocessing | None = None
    ) -> None:
        """`recipe` replaces the preprocessing that is stored with the weights."""
        tensors, stored = load_tensors(weights, FORMAT)
        recipe = recipe or Preprocessing(**stored)
        self.settings = settings
        self.least_side = 2 * settings.size  # Decoding a large JPEG to this size is quicker, and looks the same.
        # A CPU is fastest while a batch's activations stay in its cache.
        pixels = 12 * 224**2 if hardware.device.type == "cpu" else 128 * 224**2
        self.batch = max(1, pixels // settings.size**2)
        self._size = [settings.size, settings.size]
        self._interpolation = InterpolationMode(recipe.interpolation)
        self._mean, self._std = ([255 * value for value in values] for values in (recipe.mean, recipe.std))
        self._hardware = hardware
        example = torch.randn(1, 3, *self._size, generator=torch.Generator().manual_seed(0))
        try:
            folded, output = fold_batch_norms(backbone(settings.weights, settings.size, tensors), example)
        except Exception as error:  # Networks refuse a size in many ways.
            raise UserError(
                f"The encoder '{settings.weights}' cannot be run at {settings.size} px. Some take only the size that "
                f"they were trained at. ({type(error).__name__}: {error})"
            ) from error
        if settings.grid and settings.grid > output.shape[2]:
            raise UserError(
                f"The encoder '{settings.weights}' gives {output.shape[2]} regions a side, fewer than `grid`."
            )
        self.grid = torch.Size([settings.grid] * 2) if settings.grid else output.shape[2:]
        self.channels, self.regions = output.shape[1], self.grid.numel()
        self._network = folded.to(hardware.device, hardware.dtype)
        self._network.to(memory_format=torch.channels_last)

    def resize(self, image: Image.Image) -> Tensor:
        """The whole image, uncropped, as uint8 [size, size, 3]."""
        pixels = transforms.resize(transforms.pil_to_tensor(image)[None], self._size, self._interpolation)
        return pixels[0].permute(1, 2, 0)

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """uint8 [images, size, size, 3] to a summary [images, channels] and the regions [images, regions, channels].

        The summary is the network's class token if it has one, and otherwise the mean of the regions.
        """
        pixels = pixels.to(self._hardware.device).permute(0, 3, 1, 2).float()
        normalized = transforms.normalize(pixels, self._mean, self._std, inplace=True).to(self._hardware.dtype)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # fp32 must mean the same as on a CPU.
            regions, token = self._network(normalized)
        if self.settings.grid:
            regions = nn.functional.adaptive_avg_pool2d(regions, self.settings.grid)
        regions = regions.flatten(2).transpose(1, 2)
        return regions.mean(1, dtype=torch.float32) if token is None else token.float(), regions
