"""Exports the tests' PTE files with real ExecuTorch, into the folder that is its argument.

Beside them goes facts.json: what ExecuTorch's own deserializer finds in each.
"""

import copy
import gc
import json
import sys
from collections import Counter
from pathlib import Path

import torch
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import (
    serialize_from_bundled_program_to_flatbuffer,
)
from executorch.exir import ExecutorchBackendConfig, schema, to_edge_transform_and_lower
from executorch.exir._serialize._program import (
    PTEFile,
    deserialize_pte_binary,
    serialize_pte_binary,
)
from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e


class Twins(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = torch.nn.Linear(256, 256)
        self.second = copy.deepcopy(self.first)

    def forward(self, x):
        return self.second(self.first(x).sigmoid())


class Small(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(5, 3)

    def forward(self, x):
        return self.linear(x).cumsum(1) + 2.0


class Counting(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(1, 5))

    def forward(self, x):
        return self.total.add_(x).sin()


def lower(model, width, partitioner=None):
    exported = torch.export.export(model, (torch.randn(1, width),))
    return to_edge_transform_and_lower(exported, partitioner=partitioner and [partitioner])


def quantized(model):
    quantizer = xnnpack_quantizer.XNNPACKQuantizer()
    quantizer.set_global(xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True))
    inputs = (torch.randn(1, 256),)
    prepared = prepare_pt2e(torch.export.export(model, inputs).module(), quantizer)
    prepared(*inputs)
    return convert_pt2e(prepared)


def tagged_external(model):
    module = torch.export.export(model, (torch.randn(1, 5),)).module()
    delegate_external_constants_pass_unlifted(module, gen_tag_fn=lambda node: "tagged")
    return module


def facts(content):
    file = deserialize_pte_binary(content)
    kernels, delegates, blobs, memory = Counter(), Counter(), {}, 0
    for plan in file.program.execution_plan:
        memory += sum(plan.non_const_buffer_sizes[1:])
        for instruction in plan.chains[0].instructions:
            call = instruction.instr_args
            if isinstance(call, schema.KernelCall):
                operator = plan.operators[call.op_index]
                kernels[f"{operator.name}.{operator.overload}".rstrip(".")] += 1
            elif isinstance(call, schema.DelegateCall):
                delegates[plan.delegates[call.delegate_index].id] += 1
        for delegate in plan.delegates:
            blobs[file.program.backend_delegate_data[delegate.processed.index].data] = delegate.id
    return {
        "planned_memory": memory,
        "kernel_calls": kernels,
        "delegate_calls": delegates,
        "blob_bytes": sum(map(len, blobs)),
        "named_bytes": sum(map(len, file.named_data.buffers)) if file.named_data else 0,
    }


def stored_twice(content):
    """Serializes again with each named weight under a second name, in a buffer of its own."""
    file = deserialize_pte_binary(content)
    store = file.named_data
    for key, entry in list(store.pte_data.items()):
        store.pte_data[f"{key}_again"] = again = copy.copy(entry)
        again.buffer_index = len(store.buffers)
        store.buffers.append(store.buffers[entry.buffer_index])
    return bytes(serialize_pte_binary(file, extract_delegate_segments=True))


def bundled(program, width):
    cases = [MethodTestCase((torch.randn(1, width),), (torch.randn(1, width),)) for _ in range(9)]
    bundle = BundledProgram(program, [MethodTestSuite("forward", cases)])
    return serialize_from_bundled_program_to_flatbuffer(bundle)


def main(folder):
    unserialized = {}

    def save(name, edge, **config):
        program = edge.to_executorch(ExecutorchBackendConfig(**config))
        named = program._named_data if program._named_data.buffers else None
        unserialized[name] = PTEFile(program.executorch_program, named_data=named)
        (folder / name).mkdir()
        (folder / name / "model.pte").write_bytes(program.buffer)
        program.write_tensor_data_to_file(str(folder / name))
        return program

    def save_again(original, name, **options):
        """Only the serializer reads these options, and lowering again would take seconds."""
        (folder / name).mkdir()
        content = bytes(serialize_pte_binary(unserialized[original], **options))
        (folder / name / "model.pte").write_bytes(content)

    gc.disable()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    twins, small = Twins().eval(), Small().eval()
    program = save("twins", lower(twins, 256, XnnpackPartitioner()))
    (folder / "bundled").mkdir()
    (folder / "bundled/model.bpte").write_bytes(bundled(program, 256))
    (folder / "twice").mkdir()
    (folder / "twice/model.pte").write_bytes(stored_twice(program.buffer))
    save_again("twins", "aligned", extract_delegate_segments=True, segment_alignment=4096)
    save("quantized", lower(quantized(twins), 256, XnnpackPartitioner()))
    save("vulkan", lower(twins, 256, VulkanPartitioner()))
    save("mixed", lower(small, 5, XnnpackPartitioner()))
    save_again("mixed", "inline", extract_delegate_segments=False)
    save("portable", lower(small, 5))
    save_again("portable", "tensor_aligned", constant_tensor_alignment=256)
    save("external", lower(small, 5), external_constants=True)
    save("tagged", lower(tagged_external(small), 5, XnnpackPartitioner()))
    save("mutable", lower(Counting(), 5), passes=[InitializedMutableBufferPass(["total"])])
    save("bare", lower(torch.nn.Tanh(), 5))
    depthwise = torch.export.export(torch.nn.Conv2d(4, 4, 3, groups=4), (torch.randn(1, 4, 5, 5),))
    save("depthwise", to_edge_transform_and_lower(depthwise, partitioner=[XnnpackPartitioner()]))
    methods = {
        name: torch.export.export(small, (torch.randn(rows, 5),))
        for name, rows in {"decode": 1, "prefill": 8}.items()
    }
    save("methods", to_edge_transform_and_lower(methods, partitioner=[XnnpackPartitioner()]))
    found = {path.parent.name: facts(path.read_bytes()) for path in folder.glob("*/model.pte")}
    (folder / "facts.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
