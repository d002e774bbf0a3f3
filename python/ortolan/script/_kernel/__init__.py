"""Kernels: from Python source, through a typed tree, to C++ and a loaded library."""
