import pytest
import timm
import torch
import torchvision

from captionrl.config.settings import Encoder
from captionrl.errors import UserError
from captionrl.features.backbones import fetch_weights
from captionrl.features.encoder import ImageEncoder
from captionrl.hardware import Hardware
from captionrl.tensor_files import load_tensors
from tests import stores

FP32 = Hardware(torch.device("cpu"), torch.float32)


def encoded(path, mean=(0.5, 0.4, 0.3), std=(0.2, 0.25, 0.3), **settings):
    """The normalised pixels, the summary and the regions."""
    pixels = torch.randint(256, (2, settings["size"], settings["size"], 3), dtype=torch.uint8)
    normalized = ((pixels / 255 - torch.tensor(mean)) / torch.tensor(std)).permute(0, 3, 1, 2)
    return normalized, *ImageEncoder(Encoder(**settings), path, FP32)(pixels)


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-3 * theirs.abs().max().item(), rtol=0)


def test_a_vision_transformer_gives_its_patches_and_its_class_token_at_any_size(tmp_path):
    name = "vit_small_patch14_reg4_dinov2.lvd142m"
    stored = stores.write_untrained_weights(tmp_path / "weights", name).state_dict()
    network = timm.create_model(
        name, pretrained=True, img_size=56, pretrained_cfg_overlay={"state_dict": stored}
    ).eval()
    pixels, summary, regions = encoded(tmp_path / "weights", weights=name, size=56)
    assert_close(summary, network(pixels).detach())
    assert_close(regions, network.forward_features(pixels)[:, 5:].detach())
    _, _, pooled = encoded(tmp_path / "weights", weights=name, size=56, grid=2)
    assert regions.shape == (2, 16, 384) and pooled.shape == (2, 4, 384)
    with pytest.raises(UserError, match="4 regions a side"):
        encoded(tmp_path / "weights", weights=name, size=56, grid=5)


@pytest.mark.parametrize(
    ("name", "size"),
    [("test_convnext", 64), ("vgg11", 64), ("mobilenetv3_small_050", 64), ("swin_tiny_patch4_window7_224", 224)],
)
def test_a_map_is_the_networks_own_before_pooling(tmp_path, name, size):
    stores.write_untrained_weights(tmp_path / "weights", name)
    network = timm.create_model(name, num_classes=0, global_pool="").eval()
    network.load_state_dict(load_tensors(tmp_path / "weights", 1)[0])
    pixels, summary, regions = encoded(tmp_path / "weights", weights=name, size=size)
    expected = network(pixels).detach()
    assert_close(regions, expected.flatten(1, 2) if "swin" in name else expected.flatten(2).transpose(1, 2))
    assert_close(summary, regions.mean(1))


@pytest.mark.parametrize(
    ("name", "size", "head"),
    [("resnet18", 64, "fc"), ("mobilenet_v2.imagenet1k_v1", 64, "classifier"), ("vit_b_32", 224, "heads")],
)
def test_torchvisions_networks_come_with_their_own_preprocessing(tmp_path, monkeypatch, name, size, head):
    model = name.partition(".")[0]
    network = torchvision.models.get_model(model)
    torch.optim.swa_utils.update_bn([torch.randn(4, 3, size, size)], network)
    monkeypatch.setattr("torchvision.models._api.load_state_dict_from_url", lambda *_, **__: network.state_dict())
    fetch_weights(f"torchvision/{name}", tmp_path / "weights")
    recipe = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
    pixels, summary, regions = encoded(tmp_path / "weights", **recipe, weights=f"torchvision/{name}", size=size)
    setattr(network, head, torch.nn.Identity())
    assert_close(summary, network.eval()(pixels).detach())
    assert regions.shape[1] == (size // 32) ** 2
    if head == "heads":
        with pytest.raises(UserError, match="cannot be run at 96 px"):
            encoded(tmp_path / "weights", weights=f"torchvision/{name}", size=96)


@pytest.mark.parametrize(("name", "size", "count"), [("pit_ti_224", 224, 49), ("crossvit_tiny_240", 240, 196)])
def test_transformers_that_hide_their_patches_give_them_too(tmp_path, name, size, count):
    stores.write_untrained_weights(tmp_path / "weights", name)
    assert encoded(tmp_path / "weights", weights=name, size=size)[2].shape[1] == count


@pytest.mark.parametrize("name", ["resnet5O", "torchvision/resnet5O", "torchvision/resnet18.v9"])
def test_an_unknown_name_is_reported(tmp_path, name):
    with pytest.raises(UserError, match=f"Could not get the encoder '{name}'"):
        fetch_weights(name, tmp_path / "weights")


def test_the_presets_encoders_exist():
    for preset in ("modern", "coco-small-modern"):
        plan = stores.plan_of({"based_on": preset, "data": {"subset": None}})
        assert {encoder.weights for encoder in plan.encoders.values()} <= set(timm.list_pretrained())
