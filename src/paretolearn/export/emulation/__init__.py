"""Build C for a device, and run it in an emulator that counts its cycles."""

from paretolearn.export.emulation.building import Emulated, emulate, missing_tools

__all__ = ["Emulated", "emulate", "missing_tools"]
