"""The microcontrollers that a program can be compiled for."""

from paretolearn.program.devices.avr import AVR
from paretolearn.program.devices.cortex_m0 import CORTEX_M0
from paretolearn.program.devices.cortex_m4 import CORTEX_M4
from paretolearn.program.devices.device import Device, Footprint
from paretolearn.program.integer.conversion import whole_columns

__all__ = ["DEVICES", "Device", "Footprint", "whole_columns"]

DEVICES = {device.name: device for device in (CORTEX_M0, CORTEX_M4, AVR)}
