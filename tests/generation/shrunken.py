"""Writes small models with random weights, as `save_pretrained` leaves the published ones."""

import sys
from pathlib import Path

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

WORDS = ["th", "the", "Ġthe", "an", "Ġa", "is", "Ġis", "of", "Ġof"]
MERGES = ["t h", "th e", "Ġ the", "a n", "Ġ a", "i s", "Ġ is", "o f", "Ġ of"]
TEMPLATE = (
    "{% for message in messages %}{{ bos_token + message.role + '\\n' + message.content | trim }}"
    "{{ eos_token }}{% endfor %}{% if add_generation_prompt %}{{ bos_token }}assistant{% endif %}"
)
WHISPER_TOKENS = ["endoftext", "startoftranscript", "en", "de", "fr", "transcribe", "notimestamps"]
# Scores are then far apart, so that rounding does not choose a token.
SPREAD = 0.4


def byte_tokenizer(special):
    """Most tokens are single bytes, so random answers are full of unfinished characters."""
    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *WORDS]
    merges = [tuple(merge.split()) for merge in MERGES]
    tokenizer = Tokenizer(models.BPE({token: id for id, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(special)
    return tokenizer


def smollm2():
    backend = byte_tokenizer(["<s>", "</s>"])
    start, end = backend.token_to_id("<s>"), backend.token_to_id("</s>")
    backend.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", start)])
    tokenizer = hf.TokenizersBackend(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=TEMPLATE
    )
    config = hf.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=2048,
        initializer_range=SPREAD,
        bos_token_id=start,
        eos_token_id=end,
    )
    model = hf.LlamaForCausalLM(config)
    model.generation_config.update(
        bad_words_ids=[[7], *([token, token + 1] for token in range(250))],
        min_new_tokens=12,
        no_repeat_ngram_size=2,
        repetition_penalty=1.2,
    )
    return model, tokenizer


def reranker():
    backend = byte_tokenizer(["[PAD]", "[CLS]", "[SEP]"])
    marks = [(token, backend.token_to_id(token)) for token in ("[SEP]", "[CLS]")]
    backend.post_processor = processors.BertProcessing(*marks)
    config = hf.BertConfig(
        vocab_size=backend.get_vocab_size(),
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=1,
        num_attention_heads=2,
        num_labels=1,
        initializer_range=SPREAD,
    )
    tokenizer = hf.TokenizersBackend(tokenizer_object=backend, pad_token="[PAD]")
    return hf.BertForSequenceClassification(config), tokenizer


def whisper():
    backend = byte_tokenizer([f"<|{name}|>" for name in WHISPER_TOKENS])
    ids = {name: backend.token_to_id(f"<|{name}|>") for name in WHISPER_TOKENS}
    marks = dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], ids["endoftext"])
    marks["decoder_start_token_id"] = ids["startoftranscript"]
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 48}
    config = hf.WhisperConfig(
        vocab_size=backend.get_vocab_size(),
        d_model=32,
        max_target_positions=48,
        init_std=SPREAD,
        begin_suppress_tokens=None,
        **{f"{part}_{name}": n for part in ("encoder", "decoder") for name, n in sizes.items()},
        **marks,
    )
    model = hf.WhisperForConditionalGeneration(config)
    model.generation_config = hf.GenerationConfig(
        begin_suppress_tokens=[*range(1, 256, 2), ids["endoftext"]],
        suppress_tokens=list(range(0, 256, 3)),
        forced_decoder_ids=[[1, None], [2, ids["transcribe"]]],
        is_multilingual=True,
        lang_to_id={f"<|{name}|>": ids[name] for name in ("en", "de", "fr")},
        task_to_id={"transcribe": ids["transcribe"]},
        no_timestamps_token_id=ids["notimestamps"],
        **marks,
    )
    return model, hf.TokenizersBackend(tokenizer_object=backend, eos_token="<|endoftext|>")


def load_reranker():
    return hf.AutoModelForSequenceClassification.from_pretrained(
        Path(__file__).with_name("small_reranker")
    )


if __name__ == "__main__":
    hf.logging.disable_progress_bar()
    for make in (smollm2, reranker, whisper):
        torch.manual_seed(0)
        for part in make():
            part.save_pretrained(Path(sys.argv[1], f"small_{make.__name__}"))
