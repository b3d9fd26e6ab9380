"""The target: one file, which onnxruntime runs."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from paretolearn.program.ops import UNSURE, Gaussian, Normalise, Op, Terms
from paretolearn.program.ops.windows import Windows
from paretolearn.targets.described import Described
from paretolearn.targets.from_sklearn.foreign import Foreign, foreign_name
from paretolearn.targets.target import (
    PLAIN_OPS,
    Inputs,
    Outputs,
    Rendered,
    Target,
    checked_dtype,
    notes_on_plain_inputs,
    positions_among,
)

_LARGEST = 2**31 - 1


class Onnx(Target):
    name, suffix = "ONNX", ".onnx"
    options = ("dtype",)

    def __init__(self, *, dtype: str = "float32") -> None:
        self.dtype = checked_dtype(dtype)

    @classmethod
    def prints(cls, op: Op) -> bool:
        return isinstance(op, (*PLAIN_OPS, Terms, Normalise, Gaussian, Windows, Foreign))

    def render(self, model: Described, path: Path) -> Rendered:
        for package in ("onnx", "skl2onnx")[: 2 if foreign_name(model) else 1]:
            if find_spec(package) is None:
                raise ImportError(
                    f"Writing this model as ONNX needs {package}. Install it with: "
                    "pip install 'paretolearn[onnx]'"
                )
        from paretolearn.targets.onnx.printer import array_bytes, print_onnx

        proto = print_onnx(model, self.dtype)
        if (n_bytes := array_bytes(proto, model)) > _LARGEST:
            raise ValueError(f"An ONNX file holds 2 GB, and this model has {n_bytes:,} bytes.")
        notes = notes_on_plain_inputs(model.program, self.dtype)
        if model.program.decision.abstains and not model.program.output_shape:
            notes += ("Where the output 'unsure' is true, the model would not give that 'label'.",)
        return Rendered({path: proto.SerializeToString()}, n_bytes, notes=notes)

    def missing_runner(self) -> str | None:
        return None if find_spec("onnxruntime") else "onnxruntime"

    def run(self, model: Described, rendered: Rendered, inputs: Inputs) -> Outputs:
        import onnxruntime

        from paretolearn.targets.onnx.printer import classes_of
        from paretolearn.targets.onnx.readers import ARRAY_INPUT

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # an error is raised anyway
        (content,) = rendered.files.values()
        session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        with np.errstate(over="ignore"):
            program, numbers = model.program, inputs.numbers.astype(self.dtype)
        columns = {
            **dict(zip(program.number_columns, numbers.T[..., None], strict=False)),
            **dict(zip(program.string_columns, inputs.strings.T[..., None], strict=True)),
        }
        predicted, *rest = session.run(None, columns or {ARRAY_INPUT: numbers})
        if predicted.ndim == 1 and len(model.names):
            predicted = positions_among(classes_of(model).tolist(), predicted.tolist())
        if len(rest) > 1:
            predicted[rest[1]] = UNSURE
        return Outputs(predicted, rest[0] if rest else None)
