"""Loads the environment's libstdc++ before a PyPI wheel can bring in the system's older one."""

import ctypes

ctypes.CDLL("libstdc++.so.6")
