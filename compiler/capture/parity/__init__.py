"""`torch_parity_test`: a compiled program against its model in eager PyTorch."""
