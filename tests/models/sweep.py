"""Many architectures of transformers and timm, shrunken, with random weights."""

import contextlib

import torch
import transformers as hf

from .timm_library import timm

TEXT_ENCODERS = """
    albert bert camembert convbert data2vec-text deberta deberta-v2 distilbert electra ernie esm
    fnet megatron-bert mobilebert modernbert mpnet nystromformer rembert roberta
    roberta-prelayernorm roformer splinter xlm-roberta xlm-roberta-xl
"""
DECODERS = """
    biogpt bloom codegen cohere ctrl falcon gemma gemma2 gemma3_text glm gpt2 gpt_bigcode gpt_neox
    gptj granite helium llama mamba mistral mixtral mpt nemotron olmo olmo2 openai-gpt opt
    persimmon phi phi3 qwen2 qwen2_moe qwen3 smollm3 stablelm starcoder2 xglm
"""
ENCODER_DECODERS = "bart blenderbot-small m2m_100 marian mbart mt5 pegasus t5 umt5"
VISION = """
    beit convnext convnextv2 deit dinov2 ijepa mobilenet_v1 mobilenet_v2 poolformer regnet resnet
    vit
"""
TIMM = """
    beit_base_patch16_224 cait_xxs24_224 coat_lite_tiny convit_tiny convmixer_1024_20_ks9_p14
    convnext_atto convnextv2_atto cspresnet50 deit_tiny_patch16_224 densenet121 dla34
    edgenext_xx_small efficientformer_l1 efficientnet_b0 efficientvit_b0 eva02_tiny_patch14_224
    fastvit_t8 ghostnet_100 gmlp_ti16_224 hardcorenas_a inception_v3 lcnet_050 levit_128s
    mixer_s32_224 mixnet_s mnasnet_small mobilenetv2_050 mobilenetv4_conv_small mobileone_s0
    mobilevit_xxs nf_resnet26 pit_ti_224 poolformer_s12 pvt_v2_b0 regnety_002 repvgg_a0
    res2net50_48w_2s resmlp_12_224 resnest14d resnetv2_50 rexnet_100 seresnet18 skresnet18
    swin_tiny_patch4_window7_224 tf_efficientnetv2_b0 tinynet_e vit_tiny_patch16_224
    xcit_nano_12_p16_224
"""
# Also run in bf16, and with a backward pass.
VARIED = "bert gemma2 gpt2 llama mixtral qwen3 t5 vit convnext resnet"

_SIZES = {
    **dict.fromkeys(("hidden_size", "d_model", "n_embd", "dim", "embedding_size"), 64),
    **dict.fromkeys(("word_embed_proj_dim", "pooler_hidden_size"), 64),
    **dict.fromkeys(("intermediate_size", "d_ff", "ffn_dim", "dff", "hidden_dim"), 96),
    **dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim", "moe_intermediate_size"), 96),
    **dict.fromkeys(("num_hidden_layers", "num_layers", "n_layer", "n_layers"), 2),
    **dict.fromkeys(("encoder_layers", "decoder_layers", "num_decoder_layers"), 2),
    **dict.fromkeys(("num_attention_heads", "num_heads", "n_head", "n_heads"), 4),
    **dict.fromkeys(("encoder_attention_heads", "decoder_attention_heads"), 4),
    **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"), 1),
    **{"num_key_value_heads": 2, "head_dim": 16, "d_kv": 16, "rotary_dim": 8, "num_experts": 4},
    **{"vocab_size": 300, "decoder_vocab_size": 300, "image_size": 64, "use_cache": False},
}


def transformer(kind, dtype="float32"):
    default = hf.AutoConfig.for_model(kind).to_dict()
    sizes = {name: size for name, size in _SIZES.items() if name in default}
    config = hf.AutoConfig.for_model(kind, **sizes)
    with contextlib.suppress(AttributeError):
        config.use_cache = False
    maker = hf.AutoModelForCausalLM if kind in DECODERS.split() else hf.AutoModel
    return maker.from_config(config).to(getattr(torch, dtype)).eval()


def image_model(name):
    return timm().create_model(name, num_classes=10).eval()
