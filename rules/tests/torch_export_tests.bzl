"""What torch_export asks Bazel to do. tests/bazel runs it for real."""

load("@rules_cc//cc:defs.bzl", "CcInfo")
load("//rules:defs.bzl", "IngotModelInfo", "IngotProgramInfo")
load(":analysis.bzl", "actions_of", "analysis_test_rule", "readers_of", "values_of")

_CPU_VARIANTS = str(Label("//rules:cpu_variants"))
_CUDA_ARCHS = str(Label("//rules:cuda_archs"))

def _names(files):
    return [file.basename for file in files.to_list()]

def _inputs(subject):
    return [
        (readers_of(subject, "model.py"), ["IngotCapture", "IngotLoad", "IngotVerify"]),
        (readers_of(subject, "model.safetensors"), ["IngotLoad", "IngotPack"]),
        (readers_of(subject, "graph.ir"), ["IngotCompile", "IngotLoad", "IngotPack", "IngotReport", "IngotVerify"]),
        (readers_of(subject, "source_map.json"), ["IngotLoad", "IngotReport", "IngotVerify"]),
        (readers_of(subject, "verdict.json"), ["IngotPack", "IngotReport"]),
    ]

def _providers(subject):
    groups = subject[OutputGroupInfo]
    headers = subject[CcInfo].compilation_context.direct_public_headers
    return [
        (_names(subject[DefaultInfo].files), ["plain.h", "program.o"]),
        (_names(groups._validation), ["verdict.json"]),
        (_names(groups.graph), ["graph.ir", "source_map.json"]),
        (_names(groups.program), ["plain.ingot"]),
        (_names(groups.report), ["plain.report.json"]),
        (headers, [subject[IngotProgramInfo].header]),
        (subject[IngotModelInfo].import_roots, ["rules/tests", "."]),
    ]

def _builds_for(cpu_variants, cuda_archs):
    def check(subject):
        compiling = actions_of(subject, "IngotCompile")[0]
        return [
            (values_of(compiling, "--cpu-variant"), cpu_variants),
            (values_of(compiling, "--cuda-arch"), cuda_archs),
            ("INGOT_CUDA_ENV" in compiling.env, bool(cuda_archs)),
            (subject[IngotProgramInfo].cuda_archs, cuda_archs),
        ]

    return check

def _blas(subject):
    return [("--cuda-blas" in actions_of(subject, mnemonic)[0].argv, True) for mnemonic in ("IngotCompile", "IngotReport")]

def _fails_with(words):
    return analysis_test_rule(lambda message: [(words if words in message else message, words)], expect_failure = True)

blas_test = analysis_test_rule(_blas)
inputs_test = analysis_test_rule(_inputs)
providers_test = analysis_test_rule(_providers)

no_cuda_test = analysis_test_rule(_builds_for([], []))
attributes_test = analysis_test_rule(_builds_for(["avx2"], ["sm_80"]))
flags_test = analysis_test_rule(
    _builds_for(["baseline"], ["sm_89", "sm_90"]),
    flags = {_CPU_VARIANTS: ["baseline"], _CUDA_ARCHS: ["sm_89", "sm_90"]},
)
cuda_off_test = analysis_test_rule(_builds_for(["avx2"], []), flags = {_CUDA_ARCHS: ["none"]})
select_test = analysis_test_rule(_builds_for(["avx512"], ["sm_90"]), flags = {_CUDA_ARCHS: ["sm_90"]})

class_name_test = _fails_with("'2fast' cannot name a C++ class")
namespace_test = _fails_with("'acme.models' cannot name a C++ namespace")
