"""What the kernels of a convolutional model take in the emulators: a frame, a multiplication, and
a whole model for keywords. No cost depends on the weights, so these are random."""

from itertools import product

import numpy as np

from benchmarks.harness import arguments, measure, publish
from paretolearn.devices import DEVICES
from paretolearn.devices.emulation import emulate
from paretolearn.program.costs import footprint
from paretolearn.program.lowering import lowered
from paretolearn.program.ops import Affine, Classes
from paretolearn.program.ops.convolution import CEILING, FloatConvolution
from paretolearn.program.ops.log_mel import LogMel
from paretolearn.program.ops.network import Network
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised
from paretolearn.targets.c.integers import print_integer_c
from paretolearn.targets.c.measuring import emulated_reader
from paretolearn.targets.described import Described

RATE, N_CLASSES = 8000, 12
# The units and the stride of each layer. All have three taps.
MODELS = {"small": [(16, 1), (24, 2), (24, 2)], "large": [(48, 1), (48, 2), (64, 1), (64, 2)]}

# These follow the export in its own file, since they call its static functions.
ONE_FRAME = """
int run(const int16_t *frame)
{
    static m_stream stream;
    return m_next_column(&stream, frame, stream.lines);
}
"""
ONE_POSITION = """
int run(const int16_t *row)
{
    static m_stream stream;
    const M_ROM struct m_layer *layer = m_layers + row[0];
    for (unsigned i = 0; i < layer->n_padded; i++) stream.lines[i] = row[1];
    if (!row[2]) return 0;
    m_convolve(stream.lines, layer, stream.lines + layer->n_padded);
    m_drop(stream.lines, layer->step, layer->patch - layer->step);
    return 0;
}
"""


def keyword_model(name, device):
    """A program for one second of sound, and clips of loud noise, quiet noise and silence."""
    rng, front = np.random.default_rng(0), LogMel.of(256, 160, 16, RATE)
    clips = rng.integers(-(2**15), 2**15, (1, RATE)) >> np.array([0, 9, 16])[:, None, None]
    layers, n_inputs = [], front.width
    for n_units, stride in MODELS[name]:
        levels = rng.integers(16, size=(3, n_inputs, n_units))
        layers.append(FloatConvolution(levels, np.full(n_units, 0.03), np.zeros(n_units), stride))
        n_inputs = n_units
    reader = Network(("sound",), RATE, (0.0,), (1.0,), front, sample_rate=RATE)
    reader = reader.with_layers(layers, front(clips))[0]
    head = Affine(Quantised.of(rng.normal(size=(reader.width, N_CLASSES)), 4), None)
    return lowered(Program((reader,), (head,), Classes()), device, reader(clips)), clips[:, 0]


def files_of(program):
    sources = print_integer_c(Described(program, np.arange(N_CLASSES)), "m")
    return {"m.c": sources.source, "m.h": sources.header}


def convolution_kernels(model, device):
    program, clips = keyword_model(model, device := DEVICES[device])
    (reader,), clips, chip = program.readers, clips.astype(np.int16), device.roomier or device
    files = files_of(program)

    def cycles(function, rows):
        return emulate(chip, files | {"m.c": files["m.c"] + function}, "run", rows).cycles

    # Enough frames to fill the ring in which they wait for their level.
    frames = np.tile(clips[:, : reader.front.span], (10, 1))
    rows = np.int16([*product(range(len(reader.layers)), (0, CEILING), (0, 1))])
    positions = np.diff(cycles(ONE_POSITION, rows).reshape(-1, 2, 2)).max(axis=(1, 2))
    sizes = [layer.weights.levels.size for layer in reader.layers]
    n_products = np.dot(sizes, reader.lengths[1:])
    found = {
        "weights": sum(sizes) + reader.width * N_CLASSES,
        "multiplications": n_products,
        "cycles a frame": cycles(ONE_FRAME, frames).max(),
        "cycles a multiplication": np.dot(positions, reader.lengths[1:]) / n_products,
    }
    measured = emulated_reader(reader.streamed, chip, files, clips[:1]).footprint
    stated = footprint(program.streamed, device)
    for name, own, bound in zip(("flash", "RAM", "cycles"), measured, stated, strict=True):
        found[name] = f"{own:,} ({bound:,})"
    return found


def main() -> None:
    arguments(__doc__, "kernels", data=False)
    cases = [{"model": "small", "device": device} for device in DEVICES]
    cases += [{"model": "large", "device": device} for device in ("cortex-m0", "cortex-m4")]
    table = measure(convolution_kernels, cases).set_index(["model", "device"])
    for count in ("weights", "multiplications", "cycles a frame"):
        table[count] = table[count].map("{:,.0f}".format)
    publish("convolution_kernels", table, digits=2)


if __name__ == "__main__":
    main()
