"""The AVR of an Arduino Uno: 8 bits, with its flash in an address space of its own."""

from paretolearn.devices.device import KB, Chip, Device
from paretolearn.devices.emulation.simavr import Simavr

_UNO = Chip("ATmega328P", 16, 32 * KB, 2 * KB, ("ATmega328", "Uno", "Uno R3", "Nano", "Pro Mini"))

_WITH_16_KB = Device(
    name="avr",
    title="ATmega1284P",
    mhz=_UNO.mhz,
    compiler="avr-gcc",
    flags=("-mmcu=atmega1284p",),
    emulator=Simavr("atmega1284p"),
    word_bits=8,
    capacity=(56 * KB, 14 * KB),
)

AVR = Device(
    name="avr",
    title=_UNO.name,
    mhz=_UNO.mhz,
    compiler="avr-gcc",
    flags=("-mmcu=atmega328p",),
    emulator=Simavr("atmega328p"),
    word_bits=8,
    capacity=_UNO.capacity,
    roomier=_WITH_16_KB,
    chips=(
        _UNO,
        Chip("ATmega32U4", 16, 32 * KB, 2560, ("Leonardo", "Micro", "Pro Micro")),
        # It has 256 KB of flash, but tables are read only from the first 64.
        Chip("ATmega2560", 16, 64 * KB, 8 * KB, ("Mega", "Mega 2560")),
    ),
)
