"""The cycles of Thumb instructions, from the tables in Arm's technical reference manuals.

Memory has no wait states, and the Cortex-M0 has the one-cycle multiplier. Where the Cortex-M4's
table gives a range, a branch refills the pipeline in two cycles, loads and stores never overlap,
and a division takes its longest. An instruction that an IT block skips counts in full.
"""

REFILL = 2
"""What any instruction takes on top if it changes the program counter."""


def is_long(first: int) -> bool:
    """Whether the instruction that starts with this halfword has a second one."""
    return first >= 0xE800


def cortex_m0(first: int, second: int) -> int:
    if is_long(first):  # BL
        return 2
    returns = first >> 8 == 0xBD
    return _short(first) + returns


def cortex_m4(first: int, second: int) -> int:
    if not is_long(first):
        return _short(first)
    if first & 0xEC00 == 0xEC00:
        return _floating(first, second)
    if first & 0xFE40 == 0xE800:  # LDM, STM
        return 1 + second.bit_count()
    if first & 0xFE40 == 0xE840:  # LDRD, STRD, TBB
        return 3
    if first & 0xFE00 == 0xF800:  # a load or a store
        return 2
    if first & 0xFFD0 == 0xFB90:  # SDIV, UDIV
        return 12
    is_mla = first & 0xFFF0 == 0xFB00 and second >> 12 != 15
    return 1 + is_mla


def _short(code: int) -> int:
    if 0x4800 <= code < 0xA000:  # a load or a store
        return 2
    if code >> 12 == 0xC:  # LDM, STM
        return 1 + (code & 0xFF).bit_count()
    if code & 0xF600 == 0xB400:  # PUSH, POP
        return 1 + (code & 0x1FF).bit_count()
    return 1


def _floating(first: int, second: int) -> int:
    if first & 0x0F00 != 0x0E00:
        if first & 0x0FE0 == 0x0C40:  # VMOV of two registers
            return 2
        if first & 0x0120 == 0x0100:  # VLDR, VSTR
            return 2 + (second >> 8 & 1)
        return 1 + (second & 0xFF)  # VLDM, VSTM
    if second & 0x10:  # VMOV or VMRS, to or from the core
        return 1
    operation = first & 0xB0
    is_root = first & 0xBF == 0xB1 and second & 0xC0 == 0xC0
    if operation == 0x80 or is_root:  # VDIV, VSQRT
        return 14
    return 3 if operation in (0x00, 0x10, 0x90, 0xA0) else 1  # those that accumulate


TIMINGS = {"cortex-m0": cortex_m0, "cortex-m4": cortex_m4}
