"""Exports variants of one model with sharing on, and prints which of them torch had to trace."""

import contextlib
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
import torch.export._trace

from bot.probe.sharing.store import share_patterns, sharing, sharing_decompositions, sharing_exports

OFFSET = 1
traced, original = [], torch.export._trace._export
config = SimpleNamespace(scratch=str(Path(__file__).parent), shared_work=sys.argv[1:], setup="")


def counted(*arguments, **keywords):
    traced.append(1)
    return original(*arguments, **keywords)


def model(power=2, gain=1.0, scale=1.0, tied=False):
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
            self.b.weight = self.a.weight if tied else self.b.weight
            self.gain, self.scale = gain, torch.tensor(scale)

        def forward(self, x):
            return self.b(self.a(x) ** power) * self.gain * self.scale + OFFSET

    return Net().eval()


def report(name, net, rows=2, *, is_in_a_test=True, **keywords):
    traced.clear()
    inputs = (torch.randn(rows, 4),)
    with sharing(config) if is_in_a_test else contextlib.nullcontext():
        program = torch.export.export(net, inputs, strict=True, **keywords).run_decompositions()
    torch.testing.assert_close(program.module()(*inputs), net(*inputs))
    print(name, "computed" if traced else "shared")


torch.export._trace._export = sharing_exports(counted)
program_class = torch.export.ExportedProgram
program_class.run_decompositions = sharing_decompositions(program_class.run_decompositions)
torch.export.export(model(), (torch.ones(2, 4),), strict=True).run_decompositions()

report("first", model())
report("other weights", model())
report("another shape", model(), rows=3)
report("another attribute", model(gain=2.0))
OFFSET = 2
report("another global", model())
OFFSET = 1
report("another closure", model(power=3))
report("another scalar tensor", model(scale=2.0))
report("tied weights", model(tied=True))
report("training", model().train())
with torch.no_grad():
    report("no gradients", model())
with torch._dynamo.config.patch(specialize_float=not torch._dynamo.config.specialize_float):
    report("another config", model())
for name in ("dynamic", "dynamic again"):
    report(name, model(), dynamic_shapes=({0: torch.export.Dim.AUTO},))
for file in Path(sys.argv[1]).iterdir():
    file.write_bytes(file.read_bytes()[:-9])
report("damaged", model())
report("after all that", model())


def pattern(**keywords):
    net = model(**keywords)
    type(net).__module__ = "executorch.backends.vulkan.patterns"
    return net


share_patterns(config.scratch)
report("a model, outside a test", model(), is_in_a_test=False)
report("a pattern", pattern(), is_in_a_test=False)
report("that pattern again", pattern(), is_in_a_test=False)
report("an edited pattern", pattern(power=3), is_in_a_test=False)
