"""`make gpu-check`: all that only a card can tell, in one visit. docs/gpu.md explains its report.

The driver uses Python's standard library alone, so a broken PyTorch costs only the comparison.
"""
