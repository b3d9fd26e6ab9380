"""Measure every op on each device, and write the prices that all promised costs come from.

An op's `cases` are built alone, and run on inputs that take their slowest branches. Its prices are
then the least by which no build and no run exceeds the sum of its counts.
"""

import argparse
import json
from collections import Counter, defaultdict
from itertools import product

import numpy as np
from scipy.optimize import linprog

from paretolearn.devices import DEVICES
from paretolearn.devices.emulation import emulate, version_of
from paretolearn.program.kernels import CASE_WIDTH, Call, Kernel
from paretolearn.program.lowering import Plan
from paretolearn.program.ops import Classes, Op
from paretolearn.program.ops.firing import Firing
from paretolearn.program.records import stored_classes
from paretolearn.targets.c.integers import Code
from paretolearn.targets.c.measuring import emulated_reader
from paretolearn.targets.c.streams import emulated_hops

DRIVER = """
static int16_t ALIGNED x[{width}], y[{n_out}];
static const ROM int16_t *const ROM tables[] = {{{tables}}};
int nothing();
int run(const int16_t *row)
{{
    for (int i = 0; i < {width}; i++) x[i] = (int16_t)(row[1] + i * row[2]);
    const ROM int16_t *volatile table = tables[row[0]];
    {function}({source}, table{more});
    __asm__ volatile("" :: "r"(x), "r"(y) : "memory");
    return 0;
}}
"""
NOTHING = {"nothing.c": "int nothing(int x) { return x; }"}
# On AVR, any data in a file brings in the code that copies it, even if the data is dropped.
NAMES = 'const char *const names[] = {"a"};'
# What a caller takes to pass an array of texts. Its stack is more where frames are aligned widely.
FLASH_FOR_TEXTS, STACK_FOR_TEXTS = 32, 20
PASSES_TEXTS = "int nothing(); int run(char *row) { char *texts[] = {row}; return nothing(texts); }"

READER_HEADER = """#include <stdint.h>
int m_predict_selected(const int16_t *features);
void m_predict_proba_selected(const int16_t *features, float *probabilities);
"""
MODEL = "int m_predict_selected(const short *x) {{ {} return 0; }}"
FIRING, CALLS_MODEL = Firing((True, True)), "return m_predict_selected(row);"
DEEP = 600
# Alignment, spilled registers, and the reach of a constant or a jump differ from one build of a
# reader to the next.
SPARE_FLASH, SPARE_RAM = 24, 8


def add_prices(table, resource, counts_of, cases, values) -> None:
    """The prices by which the work of each case sums to at least its value, and exceeds it by the
    least share on average. `counts_of` is "code" or "loops"."""
    counts = [Counter() for _ in cases]
    for own, pieces in zip(counts, cases, strict=True):
        for work in pieces:
            own.update({(work.kernel, name): n for name, n in getattr(work, counts_of).items()})
    names = [*dict.fromkeys(name for own in counts for name in own)]
    matrix, values = np.array([[own[n] for n in names] for own in counts], float), np.array(values)
    shares = (matrix / np.maximum(values, 10)[:, None]).sum(axis=0) + 1e-9
    prices = np.ceil(linprog(shares, -matrix, -values, bounds=(0, None)).x * 100 - 1e-4) / 100
    for (kernel, name), price in zip(names, prices.tolist(), strict=True):
        if price:
            table[kernel][resource][name] = int(price) if price.is_integer() else price


def measure_kernel(table, device, cases) -> None:
    """What it takes beyond a function that does nothing, which its caller pays for."""
    first, code = cases[0].subject, Code(device)
    name, is_text = first.kernel.name, isinstance(cases[0].inputs[0], str)
    rows, work = [], []
    for number, (call, inputs) in enumerate(cases):
        for each in inputs:
            text = np.frombuffer(each.encode().ljust(512, b"\0"), np.int16) if is_text else ()
            rows.append([number, *((0, 0) if is_text else each), *text])
            work.append(call.work.values())
    code.statement(first, "x", "y")
    tables = ", ".join(code.table(call) for call, _ in cases)

    def run(function):
        driver = DRIVER.format(
            width=1 if is_text else CASE_WIDTH,
            n_out=max(call.width or 16 for call, _ in cases),
            tables=tables,
            function="static volatile int answer; answer = " * first.returns + function,
            source="(const char *)(row + 3)" if is_text else "x",
            more=", y" * bool(first.width or first.output),
        )
        sources = {"kernel.c": code.definitions + driver} | NOTHING
        return emulate(device, sources, "run", np.array(rows, np.int16))

    own, empty = run(name), run("nothing")
    table[name]["flash"]["code"] = own.flash - empty.flash + 2 + FLASH_FOR_TEXTS * is_text
    table[name]["stack"]["call"] = own.ram - empty.ram
    if is_text:
        caller = emulate(device, {"caller.c": PASSES_TEXTS} | NOTHING, "run", np.int16([[0]]))
        table[name]["stack"]["call"] += max(STACK_FOR_TEXTS, caller.ram)
    add_prices(table, "cycles", "loops", work, own.cycles - empty.cycles)


def measure_predict(table, device) -> None:
    """The function that holds the buffers and makes the calls, with the call that it gets."""
    work, found, kernel = [], [], Kernel(Classes, "highest")
    for n_calls, width, output in [
        (1, 0, ""),
        *product((2, 3, 4, 7), (2, 14, 50, 300), ("", "labels")),
    ]:
        calls = [Call(kernel, {}, 2, lambda n=n: np.int16([n, n]), width) for n in range(n_calls)]
        plan = Plan((*calls[:-1], calls[-1]._replace(width=None, returns=True, output=output)))
        code = Code(device)
        body = "\n".join(code.statements(plan)).replace(f"{kernel.name}(", "nothing(")
        head = f"int nothing(); int run(const int16_t *row{', int8_t *labels' * bool(output)})"
        # The callee is linked first, as a kernel is: a jump to the next address would look free.
        sources = NOTHING | {"glue.c": "\n".join([code.definitions, NAMES, head, "{", body, "}"])}
        rows = np.zeros((1, 1), np.int16)
        flash, ram, cycles = emulate(device, sources, "run", rows, int(bool(output))).footprint
        work.append([plan.own_work])
        found.append((flash - 4 * n_calls, ram - plan.own_work.ram, cycles))
    for resource, values in zip(("flash", "ram", "cycles"), np.transpose(found), strict=True):
        add_prices(table, resource, "code", work, values)


def reader_sources(reader, device) -> dict[str, str]:
    """The C of a reader that computes, which calls a ``m_predict_selected`` that it lacks."""
    state = (*reader.state, *FIRING.state * bool(reader.hop))
    code = Code(device, output="", stream_state=state, footprint_with=lambda **_: "")
    functions = code.of(reader, "{}_definitions")
    header = READER_HEADER + code.of(reader, "integer_inputs") + code.of(reader, "{}_declarations")
    if reader.hop:  # it pays for the functions around the model and the firing, too
        functions += code.of(FIRING, "{}_definitions", ["(void)state;", CALLS_MODEL])
        header += code.of(FIRING, "{}_prototypes")
    return {"m.c": f'#include "m.h"\n{code.definitions}\n{functions}', "m.h": header}


def emulated_form(reader, device, sources, windows):
    """The form of a reader that is costed. A stream that slides gets the windows in a row."""
    if reader.hop and reader.streaming:
        return emulated_hops(reader, device, sources, windows)
    return emulated_reader(reader, device, sources, windows)


def measure_readers(table, device, cases) -> None:
    """Their kernels run only within them, so all their prices are found together."""

    def run(reader, rows, body=""):
        sources = reader_sources(reader, device) | {"model.c": MODEL.format(body)}
        work = [*reader.work.values()]
        n_bytes = sum(each.ram for each in work) + rows[0].nbytes * (not reader.streaming)
        chip = device.with_room_for(n_bytes + DEEP * bool(body))
        found = emulated_form(reader, chip, sources, rows).footprint
        work += FIRING.work.values() if reader.hop else []
        flash, ram = np.sum([(each.table_bytes, each.ram) for each in work], axis=0).tolist()
        return found.flash + SPARE_FLASH - flash, found.ram + SPARE_RAM - ram, found.cycles

    work = [[*reader.work.values()] for reader, _ in cases]
    flash, frames, cycles = zip(*(run(*case) for case in cases), strict=True)
    add_prices(table, "flash", "code", work, flash)
    add_prices(table, "cycles", "loops", work, cycles)
    for resource, margins in cases[0].subject.margins.items():
        prices = table[work[0][0].kernel][resource]
        prices |= {name: round(prices.get(name, 0) + more, 2) for name, more in margins.items()}

    # A reader's first piece of work names its form, whose frames stay while a deep model runs.
    forms = [(own[0].kernel, next(iter(own[0].code))) for own in work]
    deep = f"volatile char deep[{DEEP}]; deep[0] = 1;"
    for kernel, form in dict.fromkeys(forms):
        own = [case for case, its in zip(cases, forms, strict=True) if its == (kernel, form)]
        depths = [run(reader, rows[:1], deep)[1] for reader, rows in (own[0], own[-1])]
        table[kernel]["ram"][form] = max(depths) - DEEP
    # Cases with the fewest kernels come first, and tell which of them needs the deepest stack.
    kernels = [[(table[w.kernel]["stack"], w.frame) for w in own if w.frame] for own in work]
    for own, (kernel, form), ram in sorted(
        zip(kernels, forms, frames, strict=True), key=lambda case: len(case[0])
    ):
        deepest = max(stack.get(frame, 0) for stack, frame in own)
        excess = max(ram - table[kernel]["ram"][form] - deepest, 0)
        for stack, frame in own:
            stack[frame] = stack.get(frame, 0) + excess


def measured(device, op=None) -> dict:
    """The rows of a device's table for the class `op`, or else for the function that calls them."""
    table, by_kernel = defaultdict(lambda: defaultdict(dict)), defaultdict(list)
    if op is None:
        measure_predict(table, device)
    for case in op.cases(device, np.random.default_rng(0)) if op else ():
        by_kernel[case.subject.kernel if isinstance(case.subject, Call) else None].append(case)
    for kernel, cases in by_kernel.items():
        (measure_kernel if kernel else measure_readers)(table, device, cases)
    return {name: dict(row) for name, row in table.items()}


def main() -> None:
    ops = {op.__name__: op for op in stored_classes(Op) if op is not Op and "cases" in vars(op)}
    ops |= {"predict": None}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", nargs="+", choices=DEVICES, default=DEVICES)
    parser.add_argument("--only", nargs="+", choices=ops, help="the ops to measure again")
    options = parser.parse_args()
    for device in map(DEVICES.get, options.devices):
        table = dict(device.measured["kernels"]) if options.only else {}
        for name in options.only or ops:
            table |= measured(device, ops[name])
            print(device.name, name, flush=True)
        lines = ",\n".join(f'    "{name}": {json.dumps(table[name])}' for name in sorted(table))
        device.prices_path.write_text(
            f'{{\n  "compiler": "{version_of(device)}",\n  "kernels": {{\n{lines}\n  }}\n}}\n'
        )


if __name__ == "__main__":
    main()
