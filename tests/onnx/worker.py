"""Checks and runs ONNX files. It has an environment of its own, and speaks in pickles."""

import functools
import os
import pickle
import sys

import onnx
import onnxruntime


def operators(nodes):
    for node in nodes:
        yield node.op_type
        for attribute in node.attribute:
            yield from operators(attribute.g.node)


def ports(values):
    return {
        value.name: [axis.dim_param or axis.dim_value for axis in value.type.tensor_type.shape.dim]
        for value in values
    }


def check(path):
    session.cache_clear()
    onnx.checker.check_model(path, full_check=True)
    model = onnx.load(path, load_external_data=False)
    return {
        "inputs": ports(model.graph.input),
        "outputs": ports(model.graph.output),
        "initializers": [tensor.name for tensor in model.graph.initializer],
        "calls": [(node.name, node.op_type) for node in model.graph.node if node.domain],
        "functions": {each.name: list(operators(each.node)) for each in model.functions},
    }


@functools.cache
def session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def run(path, inputs):
    names = [output.name for output in session(path).get_outputs()]
    return dict(zip(names, session(path).run(None, inputs), strict=True))


def main():
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):
        request, *arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = {"check": check, "run": run}[request](*arguments), None
        except Exception as error:
            reply = None, str(error)
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    main()
