"""Ingot's public rules. docs/rules.md describes them."""

load("//rules/private:ingot_generator.bzl", _ingot_generator = "ingot_generator")
load("//rules/private:ingot_tokenizer.bzl", _ingot_tokenizer = "ingot_tokenizer")
load("//rules/private:inspection.bzl", _torch_onnx = "torch_onnx")
load("//rules/private:providers.bzl", _IngotModelInfo = "IngotModelInfo", _IngotProgramInfo = "IngotProgramInfo")
load("//rules/private:torch_export.bzl", _torch_export = "torch_export")
load("//rules/private:torch_parity_test.bzl", _torch_parity_test = "torch_parity_test")

ingot_generator = _ingot_generator
ingot_tokenizer = _ingot_tokenizer
torch_export = _torch_export
torch_onnx = _torch_onnx
torch_parity_test = _torch_parity_test

IngotModelInfo = _IngotModelInfo
IngotProgramInfo = _IngotProgramInfo
