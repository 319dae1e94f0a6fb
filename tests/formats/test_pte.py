import hashlib
import json
import os
import random
import struct
import subprocess
import sys

import flatbuffers
import pytest

from bot.core.errors import InputError
from bot.formats.pte.measuring import read_pte

LINEAR_BYTES = (256 * 256 + 256) * 4
SMALL_BYTES = (5 * 3 + 3) * 4
SAMPLES = (
    "twins twice aligned quantized vulkan mixed inline portable tensor_aligned external tagged "
    "mutable bare methods"
)
suite = pytest.mark.suite


def read(exported, name):
    return read_pte(exported / name / "model.pte", list((exported / name).glob("*.ptd")))


def moved(before, after):
    parts = {*before.parts, *after.parts}
    changes = {part: after.parts.get(part, 0) - before.parts.get(part, 0) for part in parts}
    return {part: change for part, change in changes.items() if change}


@suite
@pytest.mark.parametrize("name", SAMPLES.split())
def test_agrees_with_executorch(exported, name):
    pte = read(exported, name)
    facts = json.loads((exported / "facts.json").read_text())[name]
    assert pte.size == sum(file.stat().st_size for file in (exported / name).iterdir())
    assert sum(pte.parts.values()) == pte.size
    assert pte.planned_memory == facts["planned_memory"]
    assert pte.kernel_calls == facts["kernel_calls"]
    assert pte.delegate_calls == facts["delegate_calls"]
    blobs = sum(size for part, size in pte.parts.items() if part.startswith("delegate:"))
    assert blobs == facts["blob_bytes"]
    if facts["named_bytes"]:
        assert pte.parts["weights"] - pte.duplicate_bytes == facts["named_bytes"]


@suite
@pytest.mark.parametrize("name", ["twins", "vulkan", "mixed", "portable", "methods"])
def test_each_method_has_its_own_facts(exported, name):
    pte = read(exported, name)
    methods = pte.methods.values()
    assert list(pte.methods) == (["decode", "prefill"] if name == "methods" else ["forward"])
    assert sum(method.planned_memory for method in methods) == pte.planned_memory
    blobs = sum(size for part, size in pte.parts.items() if part.startswith("delegate:"))
    assert max(method.delegate_bytes for method in methods) <= blobs
    assert sum(method.delegate_bytes for method in methods) >= blobs


@suite
def test_digest_covers_the_data_files(exported):
    program = exported / "external/model.pte"
    assert read_pte(program).digest == hashlib.sha256(program.read_bytes()).hexdigest()
    assert read(exported, "external").digest != read_pte(program).digest


@suite
@pytest.mark.parametrize(("base", "head"), [("twins", "aligned"), ("portable", "tensor_aligned")])
def test_alignment_is_padding_alone(exported, base, head):
    before, after = read(exported, base), read(exported, head)
    assert after.size > before.size
    assert moved(before, after) == {"padding": after.size - before.size}


@suite
def test_weights_stored_twice(exported):
    once, twice = read(exported, "twins"), read(exported, "twice")
    assert (once.duplicate_bytes, twice.duplicate_bytes) == (0, LINEAR_BYTES)
    assert moved(once, twice)["weights"] == LINEAR_BYTES


@suite
def test_weights_that_only_start_alike_are_no_duplicates(exported, tmp_path):
    content = bytearray((exported / "twice/model.pte").read_bytes())
    content[-5000] ^= 1  # inside the second copy of the matrix
    (tmp_path / "model.pte").write_bytes(content)
    assert read_pte(tmp_path / "model.pte").duplicate_bytes == 256 * 4


@suite
@pytest.mark.parametrize("name", ["portable", "mixed", "inline", "external", "tagged", "methods"])
def test_weights_are_weights_wherever_they_are_stored(exported, name):
    parts = read(exported, name).parts
    assert (parts["weights"], parts["constants"]) == (SMALL_BYTES, 4)


@suite
def test_initial_state_is_a_constant(exported):
    parts = read(exported, "mutable").parts
    assert (parts["constants"], parts.get("weights")) == (5 * 4, None)


@suite
@pytest.mark.parametrize("name", ["bare/model.pte", "inline/model.pte", "tagged/tagged.ptd"])
def test_every_cut_is_refused(exported, tmp_path, name):
    cut = tmp_path / "cut"
    cut.write_bytes((exported / name).read_bytes())
    for length in reversed(range(cut.stat().st_size)):
        os.truncate(cut, length)
        with pytest.raises(InputError):
            read_pte(exported / "tagged/model.pte", [cut]) if "ptd" in name else read_pte(cut)


@suite
@pytest.mark.parametrize("name", ["inline", "portable", "methods"])
def test_damage_is_refused_or_still_adds_up(exported, tmp_path, name):
    original, dice, refused = (exported / name / "model.pte").read_bytes(), random.Random(0), 0
    for _ in range(300):
        content = bytearray(original)
        for _ in range(4):
            content[dice.randrange(len(content))] = dice.choice(
                [0, 0x7F, 0xFF, dice.randrange(256)]
            )
        (tmp_path / "model.pte").write_bytes(content)
        try:
            pte = read_pte(tmp_path / "model.pte")
        except InputError:
            refused += 1
        else:
            assert sum(pte.parts.values()) == len(content)
            assert min(pte.parts.values()) > 0
    assert refused > 50


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a PTE file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\x10\0\0\0ET13" + bytes(40), "format ET13"),
        (b"\x10\0\0\0ET12" + bytes(40), "damaged"),
    ],
)
def test_foreign_files(tmp_path, content, message):
    (tmp_path / "model.pte").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_pte(tmp_path / "model.pte")


def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "model.pte")
    with pytest.raises(InputError, match="regular file"):
        read_pte(tmp_path / "model.pte")


def table(builder, **offsets):
    """A table of offsets, given as f<field number>."""
    builder.StartObject(10)
    for name, offset in offsets.items():
        builder.PrependUOffsetTRelativeSlot(int(name[1:]), offset, 0)
    return builder.EndObject()


def vector(builder, *offsets):
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def finish(builder, path, **fields):
    builder.Finish(table(builder, **fields), b"ET12")
    path.write_bytes(builder.Output())
    return path


def test_early_releases_kept_weights_in_the_blob_and_the_flatbuffer(tmp_path):
    builder = flatbuffers.Builder()
    blob = struct.pack("<4x4sHIIIQ", b"VH00", 30, 32, 32, 64, 1000).ljust(1064, b"\1")
    blobs = vector(builder, table(builder, f0=builder.CreateByteVector(blob)))
    buffers = [table(builder, f0=builder.CreateByteVector(data)) for data in (b"", b"1234")]
    delegate = table(builder, f0=builder.CreateString("VulkanBackend"), f1=table(builder))
    plans = vector(builder, table(builder, f7=vector(builder, delegate)))
    path = finish(builder, tmp_path / "old.pte", f1=plans, f2=vector(builder, *buffers), f3=blobs)
    parts = read_pte(path).parts
    assert (parts["delegate:VulkanBackend"], parts["weights"], parts["constants"]) == (64, 1000, 4)


def test_lists_that_point_into_each_other_are_refused(tmp_path):
    builder = flatbuffers.Builder()
    chain = table(builder, f2=vector(builder, *[table(builder)] * 1000))
    plan = table(builder, f5=vector(builder, *[chain] * 1000))
    path = finish(builder, tmp_path / "loops.pte", f1=vector(builder, *[plan] * 1000))
    with pytest.raises(InputError, match="lists overlap"):
        read_pte(path)


@suite
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_resident_memory_does_not_grow_with_the_weights(exported, tmp_path):
    content, grown = (exported / "twins/model.pte").read_bytes(), 2**27
    # The last segment is the bias. Its table holds its size, then its offset.
    tables, bias = content[:1280], struct.pack("<QQ", 1024, 1280 + 256 * 256 * 4)
    assert tables.count(bias) == 1
    large = tmp_path / "large.pte"
    large.write_bytes(tables.replace(bias, struct.pack("<Q", grown) + bias[8:]) + content[1280:])
    os.truncate(large, len(content) - 1024 + grown)
    script = (
        "import sys, pathlib; from bot.formats.pte.measuring import read_pte;"
        "peak = lambda: int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]);"
        "before = peak(); pte = read_pte(pathlib.Path(sys.argv[1]));"
        "print(pte.parts['weights'], 1024 * (peak() - before))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, large])
    weights, growth = map(int, output.split())
    assert weights == LINEAR_BYTES - 1024 + grown
    assert growth < grown / 8
