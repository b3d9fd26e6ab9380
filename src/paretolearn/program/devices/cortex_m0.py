"""Arm's Cortex-M0: 32 bits, eight handy registers, and no floating point or division."""

from paretolearn.program.devices.device import Device

CORTEX_M0 = Device(
    name="cortex-m0",
    title="Cortex-M0",
    hertz=48_000_000,
    compiler="arm-none-eabi-gcc",
    flags=("-mthumb", "-mcpu=cortex-m0", "--specs=nano.specs", "--specs=nosys.specs"),
    word_bits=32,
)
