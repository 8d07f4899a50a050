"""The default files, for listings shaped like those of published models. `-` marks the others."""

import pytest

from compiler.capture.model.hub_choice import default_files

LISTINGS = {
    "every_runtime": """config.json tokenizer.json vocab.txt 1_Pooling/config.json model.safetensors
        2_Dense/pytorch_model.bin -pytorch_model.bin -tf_model.h5 -rust_model.ot -flax_model.msgpack
        -onnx/model.onnx -onnx/config.json -openvino/openvino_model.bin -README.md -.gitattributes
        -coreml/a.mlpackage/Manifest.json -64.tflite -model.gguf""",
    "shards": """model-00001-of-00002.safetensors model-00002-of-00002.safetensors tokenizer.model
        model.safetensors.index.json chat_template.jinja -consolidated.safetensors
        -pytorch_model-00001-of-00002.bin -pytorch_model.bin.index.json -original/params.json
        -original/consolidated.00.pth""",
    "variants": """model.safetensors -model.fp32-00001-of-00002.safetensors -model.fp16.safetensors
        -model.safetensors.index.fp32.json -model-00001-of-00001.safetensors
        -model.safetensors.index.json""",
    "pickled": """pytorch_model.bin modeling.py -training_args.bin -optimizer.pt -openvino_model.bin
        -checkpoint-500/model.safetensors""",
    "pipeline": """model_index.json unet/diffusion_pytorch_model.safetensors text/model.safetensors
        -unet/diffusion_pytorch_model.bin -v1-5-pruned.safetensors -v1-5-pruned.ckpt""",
    "other_names": "config.yaml net.safetensors -net.pth",
    "a_checkpoint": "net.pth -training_args.bin",
}


@pytest.mark.parametrize("name", LISTINGS)
def test_one_format_of_the_weights(name):
    listing = LISTINGS[name].split()
    expected = sorted(file for file in listing if not file.startswith("-"))
    assert default_files(file.removeprefix("-") for file in listing) == expected
