"""Arm's Cortex-M4, which multiplies two pairs of 16 bits in one instruction."""

from paretolearn.program.devices.device import Device

CORTEX_M4 = Device(
    name="cortex-m4",
    title="Cortex-M4",
    hertz=64_000_000,
    compiler="arm-none-eabi-gcc",
    flags=(
        *("-mthumb", "-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"),
        *("--specs=nano.specs", "--specs=nosys.specs"),
    ),
    word_bits=32,
)
