"""Small transformers models whose `save_pretrained` writes other names than `state_dict` has."""

import torch
import transformers as hf

SIZES = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
IMAGES = {"image_size": 8, "patch_size": 4}


class Holder(torch.nn.Module):
    """Its entry is trivial, since a program stores every weight."""

    def __init__(self, net):
        super().__init__()
        self.net = net.eval()

    def forward(self, x):
        return x + 1


def vit():
    return hf.ViTForImageClassification(hf.ViTConfig(**SIZES, **IMAGES)).eval()


def swin():
    config = hf.SwinConfig(**IMAGES, embed_dim=4, depths=[1], num_heads=[1], window_size=2)
    return Holder(hf.SwinForImageClassification(config))


def clip():
    text = SIZES | {"vocab_size": 9}
    return Holder(hf.CLIPModel(hf.CLIPConfig(text_config=text, vision_config=SIZES | IMAGES)))


def clip_vision():
    return Holder(hf.CLIPVisionModel(hf.CLIPVisionConfig(**SIZES, **IMAGES)))


def detr():
    backbone = hf.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    layers = {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    config = hf.DetrConfig(backbone_config=backbone, d_model=16, num_queries=2, **layers)
    return Holder(hf.DetrForObjectDetection(config))
