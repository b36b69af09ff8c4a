"""Inference from finished results."""
