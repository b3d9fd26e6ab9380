"""Run a function in simavr, under a program that times it and reports over the serial port."""

import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from string import Template
from subprocess import PIPE, STDOUT, Popen
from threading import Timer

import numpy as np

from paretolearn.devices.device import Build, Device, Emulator, Runs
from paretolearn.devices.emulation.toolchain import linked

_FLASH_FOR_ROWS = 30 * 1024
_COARSE = 1024
_MOST_SECONDS = 120
_COUNTS = [(name, "<u2") for name in ("fine", "coarse", "stack")]
_ANSWERS = {"int": "<i2", "int32_t": "<i4"}

# The timer has 16 bits, so each row runs twice: at every cycle, and at every 1,024th.
_MAIN = Template(r"""
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>

$answer_type $entry(const void *$out_type);
extern uint8_t __heap_start;
static const uint8_t rows[] PROGMEM = {$rows};
static uint8_t row[$in_flash ? 1 : $width], out[$n_out + 1];
static struct { uint16_t ticks[2], stack; $answer_type answer; } report;

static void put(char c)
{
    UDR0 = c;
    __builtin_avr_delay_cycles(200);
}

static void send(const void *data, uint16_t count)
{
    put('=');
    for (const uint8_t *next = data; count--; next++) {
        put('a' + (*next >> 4));
        put('a' + (*next & 15));
        if (count % 64 == 0) put('\n'), put('=');
    }
    put('\n');
}

static __attribute__((noinline)) void time_call(const uint8_t *input, uint8_t is_coarse)
{
    uint8_t *top = (uint8_t *)SP, paint = is_coarse ? 0xA5 : 0x3C;
    volatile uint8_t *next;
    for (next = &__heap_start; next <= top; next++) *next = paint;
    TCCR1B = 0;
    TCCR1B = is_coarse ? 5 : 1;
    uint16_t before = TCNT1, start = TCNT1;
    $answer_type answer = $entry(input$more);
    uint16_t end = TCNT1;
    report.ticks[is_coarse] = end - start - (start - before);
    report.answer = answer;
    for (next = &__heap_start; next <= top && *next == paint; next++) {}
    uint16_t depth = next == &__heap_start ? UINT16_MAX : top + 1 - next;
    if (depth > report.stack) report.stack = depth;
}

int main(void)
{
    UCSR0B = 1 << TXEN0;
    for (uint16_t i = 0; i < $n_rows; i++) {
        const uint8_t *stored = rows + i * $width;
        if (!$in_flash) memcpy_P(row, stored, $width);
        time_call($in_flash ? stored : row, 0);
        time_call($in_flash ? stored : row, 1);
        send(&report, sizeof report);
        send(out, $n_out);
    }
    cli();
    sleep_enable();
    sleep_cpu();
}
""")


@dataclass(frozen=True)
class Simavr(Emulator):
    """`chip` is simavr's name for the one that the device's flags select."""

    chip: str
    programs = ("simavr",)

    def run(
        self, device: Device, build: Build, rows: np.ndarray, n_out: int, rows_in_flash: bool
    ) -> Runs:
        n_at_once, sent = max((_FLASH_FOR_ROWS - build.flash) // max(rows.shape[1], 1), 1), b""
        for start in range(0, len(rows), n_at_once):
            batch = rows[start : start + n_at_once]
            main = _MAIN.substitute(
                entry=build.entry,
                answer_type=build.answer_type,
                out_type=", void *" * bool(n_out),
                more=", out" * bool(n_out),
                rows=",".join(map(str, [*batch.ravel().tolist(), 0])),
                n_rows=len(batch),
                width=rows.shape[1],
                n_out=n_out,
                in_flash=int(rows_in_flash),
            )
            program = linked(device, main, build.objects, build.program.parent)
            letters = "".join(re.findall(r"^=+([a-p]+)", self.serial_output(program), re.MULTILINE))
            sent += bytes.fromhex(
                letters.translate(str.maketrans("abcdefghijklmnop", "0123456789abcdef"))
            )
        report = np.dtype([*_COUNTS, ("answer", _ANSWERS[build.answer_type])])
        if len(sent) != len(rows) * (report.itemsize + n_out):
            raise ValueError(f"The program crashed, perhaps for want of RAM on the {device.title}.")
        lines = np.frombuffer(sent, np.uint8).reshape(len(rows), -1)
        reports = lines[:, : report.itemsize].copy().view(report)[:, 0]
        if reports["stack"].max() == 0xFFFF:
            raise ValueError(f"The model and its row do not fit in the RAM of the {device.title}.")
        fine, rough = (
            reports["fine"].astype(int),
            reports["coarse"].astype(np.int16) * np.int64(_COARSE),
        )
        cycles = fine + np.rint((rough - fine) / 2**16).astype(int) * 2**16
        answers = reports["answer"].astype(int)
        return Runs(int(reports["stack"].max()), answers, cycles, lines[:, report.itemsize :])

    def serial_output(self, program: Path) -> str:
        """What `program` prints until it sleeps with interrupts off. Lines end in a full stop."""
        command = ["simavr", "-v", "-m", self.chip, "-f", "16000000", str(program)]
        lines = []
        # Which stream has the serial port, and whether it is coloured, depends on simavr's version.
        with Popen(command, stdout=PIPE, stderr=STDOUT, errors="replace") as simavr:
            watchdog = Timer(_MOST_SECONDS, simavr.kill)
            watchdog.start()
            try:
                # After a crash simavr would wait for a debugger.
                for line in takewhile(
                    lambda line: "CORE: ***" not in line and "crashed" not in line,
                    simavr.stdout or (),
                ):
                    lines += re.findall(r".*\.$", re.sub(r"\x1b\[\d*m", "", line))
            finally:
                watchdog.cancel()
                simavr.kill()
        return "\n".join(lines)
