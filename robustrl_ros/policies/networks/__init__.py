"""A card's network: ONNX, TorchScript or a torch module."""
