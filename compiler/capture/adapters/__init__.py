"""Makes Python, NumPy, TorchScript and the rest of PyTorch take traced tensors and sizes."""
