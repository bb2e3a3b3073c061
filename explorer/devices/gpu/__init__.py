"""Runs programs as CUDA kernels. All of it serves both a GPU and the emulator, which differ only in their `Machine`."""
