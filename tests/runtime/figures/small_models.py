"""Two of the benchmark's workloads."""

from tests.benchmarks.workloads import WORKLOADS

neuron = WORKLOADS["neuron"][0]
mlp = WORKLOADS["mlp"][0]
