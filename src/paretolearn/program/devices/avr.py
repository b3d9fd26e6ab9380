"""The ATmega328P of an Arduino Uno: 8 bits, with its flash in an address space of its own."""

from paretolearn.program.devices.device import Device

AVR = Device(
    name="avr",
    title="ATmega328P",
    hertz=16_000_000,
    compiler="avr-gcc",
    flags=("-mmcu=atmega328p",),
    word_bits=8,
    # Of 32 KB and 2 KB, some is left for a boot loader, a sketch and a row.
    capacity=(28 * 1024, 1536),
)
