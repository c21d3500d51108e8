"""The parts of `./dev bench gpu`, which starts in gpu.py."""
