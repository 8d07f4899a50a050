"""Small models of transformers with random weights, by name: `architectures:gpt2`."""

import functools

import torch
import transformers as hf

SIZES = {
    "vocab_size": 96,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.4,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
HALVES = {"decoder_layers": 2, "decoder_attention_heads": 4, "init_std": 0.4}
HALVES |= {"encoder_ffn_dim": 48, "decoder_ffn_dim": 48, "decoder_start_token_id": 1}
LONGROPE = {"rope_type": "longrope", "rope_theta": 1e4, "factor": 8.0}
LONGROPE |= {"short_factor": [2.0] * 4, "long_factor": [5.0] * 4}
T5 = {"d_kv": 8, "d_ff": 48, "num_decoder_layers": 2, "initializer_factor": 3.0}
EXPERTS = {"num_experts": 3, "num_sparse_encoder_layers": 1, "num_sparse_decoder_layers": 1}
HYBRID = {"mamba_d_ssm": 32, "mamba_n_heads": 4, "mamba_d_head": 8, "mamba_d_state": 8}
HYBRID |= {"mamba_chunk_size": 8}
BAD_WORDS = [[token, token + step] for token in range(3, 90) for step in (0, 1, 5)] + [[7], [2]]

# Each has its configuration, and its generation settings.
MODELS = {
    "bart": (
        HALVES,
        {"forced_bos_token_id": 5, "no_repeat_ngram_size": 2, "min_length": 9, "num_beams": 4},
    ),
    "blenderbot": (HALVES, {"encoder_no_repeat_ngram_size": 1}),
    "bloom": ({}, {}),
    "falcon": ({}, {}),
    "falcon_h1": (GROUPED | HYBRID, {}),
    "gemma2": (GROUPED | {"sliding_window": 6}, {}),
    "gemma3_text": (GROUPED | {"sliding_window": 6}, {}),
    "gpt2": ({}, {"bad_words_ids": BAD_WORDS, "eos_token_id": list(range(2, 30))}),
    "gpt_neox": ({}, {"min_new_tokens": 7, "eos_token_id": list(range(2, 50))}),
    "gptj": ({"rotary_dim": 4}, {}),
    "lfm2": (GROUPED | {"layer_types": ["conv", "full_attention"]}, {}),
    "llama": ({"rope_parameters": {"rope_type": "dynamic", "rope_theta": 1e4, "factor": 2.0}}, {}),
    "mamba": ({"state_size": 4}, {}),
    "marian": (HALVES | {"decoder_vocab_size": 96}, {"bad_words_ids": [[0]]}),
    "mistral": (GROUPED | {"sliding_window": 6}, {}),
    "mixtral": (GROUPED | {"num_local_experts": 3}, {}),
    "openai-gpt": ({}, {}),
    "opt": ({"ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.4}, {}),
    "phi3": (GROUPED | {"original_max_position_embeddings": 64, "rope_parameters": LONGROPE}, {}),
    "qwen3": (GROUPED, {"repetition_penalty": 1.3, "do_sample": True, "top_k": 20}),
    "rembert": ({"is_decoder": True, "input_embedding_size": 16, "output_embedding_size": 16}, {}),
    "roberta": ({"is_decoder": True}, {}),
    "switch_transformers": (T5 | EXPERTS, {"decoder_start_token_id": 0}),
    "t5": (T5, {"decoder_start_token_id": 0}),
    "xlnet": ({"d_head": 8, "d_inner": 48}, {}),
}


def make(name):
    torch.manual_seed(0)
    sizes, settings = MODELS[name]
    config = hf.AutoConfig.for_model(name, **SIZES | sizes)
    kind = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
    model = kind.from_config(config).eval()
    for key, value in settings.items():
        setattr(model.generation_config, key, value)
    return model


def reads_images():
    torch.manual_seed(0)
    config = hf.VisionEncoderDecoderConfig.from_encoder_decoder_configs(
        hf.ViTConfig(**SIZES | {"hidden_size": 16}, image_size=16, patch_size=4),
        hf.GPT2Config(**SIZES),
        decoder_start_token_id=1,
    )
    return hf.VisionEncoderDecoderModel(config).eval()


def hears_any_length():
    torch.manual_seed(0)
    sizes = HALVES | {
        "conv_channels": 16,
        "input_feat_per_channel": 8,
        "tie_word_embeddings": False,
    }
    return hf.Speech2TextForConditionalGeneration(hf.Speech2TextConfig(**SIZES, **sizes)).eval()


def with_a_setting_that_is_lacked():
    model = make("gpt2")
    model.generation_config.sequence_bias = [[[5], -1.0]]
    return model


def with_a_window_that_masks_ignore():
    return hf.LlamaForCausalLM(hf.LlamaConfig(**SIZES, sliding_window=20))


def only_encodes():
    return hf.BertModel(hf.BertConfig(**SIZES))


globals().update({name: functools.partial(make, name) for name in MODELS})
