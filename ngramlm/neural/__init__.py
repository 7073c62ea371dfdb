"""Feedforward (window) and recurrent language models. PyTorch is imported only for training and scoring."""
