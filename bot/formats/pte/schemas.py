"""The parts of ExecuTorch's flatbuffer schemas that drpte reads. A test holds them to the wheel's.

A table lists its fields in order, up to the last that is read. A field that is read as a number,
or as a list of numbers, gives its `struct` code. A union takes two places: its kind, and its table.
"""

TABLES = {
    # schema/program.fbs
    "Program": "version execution_plan constant_buffer backend_delegate_data segments"
    " constant_segment mutable_data_segments named_data",
    "ExecutionPlan": "name container_meta_type values inputs:I outputs:I chains operators delegates"
    " non_const_buffer_sizes:q",
    "Buffer": "storage",
    "BackendDelegateInlineData": "data",
    "DataSegment": "offset:Q size:Q",
    "SubsegmentOffsets": "segment_index:I offsets:Q",
    "BackendDelegate": "id processed",
    "BackendDelegateDataReference": "location:B index:I",
    "Operator": "name overload",
    "Chain": "inputs outputs instructions",
    "Instruction": "instr_args_type:B instr_args",
    "KernelCall": "op_index:I args:I",
    "DelegateCall": "delegate_index:I args:I",
    "EValue": "val_type:B val",
    "Int": "int_val:q",
    "Bool": "bool_val:?",
    "Double": "double_val:d",
    "String": "string_val",
    "Tensor": "scalar_type:B storage_offset sizes:I dim_order:B requires_grad data_buffer_idx:I"
    " allocation_info layout shape_dynamism:B extra_tensor_info",
    "AllocationDetails": "memory_id:I memory_offset_low:I memory_offset_high:I",
    "ExtraTensorInfo": "mutable_data_segments_idx fully_qualified_name location:B",
    # extension/flat_tensor/serialize/flat_tensor.fbs. A program's NamedData has no layout.
    "FlatTensor": "version segments named_data",
    "NamedData": "key segment_index:I tensor_layout",
    "TensorLayout": "scalar_type:B sizes:I",
    # The same file in ExecuTorch 0.6, which has the same mark.
    "EarlyFlatTensor": "version tensor_alignment tensors segments named_data",
    "TensorMetadata": "fully_qualified_name scalar_type:B sizes:I dim_order segment_index:I"
    " offset:Q",
    # devtools/bundled_program/schema/bundled_program_schema.fbs
    "BundledProgram": "version method_test_suites program",
    # backends/xnnpack/serialization/schema.fbs
    "XNNGraph": "version xnodes xvalues num_externs input_ids output_ids constant_buffer"
    " mem_buffer_sizes constant_data",
    "ConstantDataOffset": "offset:Q size:Q named_key",
    "XNode": "xnode_union_type:B xnode_union",
    "_XNNNode2x1": "input1_id:I input2_id:I",
    "XNNFullyConnected": "input1_id filter_id:I bias_id:I",
    "_XNNNodeConv": "padding_top padding_right padding_bottom padding_left kernel_height"
    " kernel_width subsampling_height subsampling_width dilation_height dilation_width"
    " group_input_channels group_output_channels groups adjustment_height adjustment_width"
    " input1_id filter_id:I bias_id:I",
    "XValue": "xvalue_union_type:B xvalue_union",
    "XNNTensorValue": "datatype:H num_dims dims:I constant_buffer_idx:I external_id flags id_out:I",
    "XNNQuantizedTensorValue": "tensor_value quant_params_type:B quant_params",
    "PerChannelQuant": "scale channel_dim scale_buffer_idx:I num_scales:I",
    "PerChannelGroupQuant": "scale channel_dim group_size scale_bf16 scale_buffer_idx:I"
    " num_scales:I",
    # backends/vulkan/serialization/schema.fbs
    "VkGraph": "version chain values input_ids output_ids constants",
    "VkBytes": "offset:Q length:Q named_key",
    "OperatorCall": "node_id name args:I",
    "VkValue": "value_type:B value",
    "VkTensor": "datatype:B dims:I constant_id:i",
}
# The members of each union that are read, by the field that holds it. A member with a name of its
# own is written as in the schema, "Name:Table".
UNIONS = {
    "instr_args": {1: "KernelCall", 2: "DelegateCall"},
    "val": {1: "Null", 2: "Int", 3: "Bool", 4: "Double", 5: "Tensor", 6: "String"},
    "xnode_union": {
        1: "XNNAdd:_XNNNode2x1",
        2: "XNNFullyConnected",
        7: "XNNConv2d:_XNNNodeConv",
        8: "XNNDiv:_XNNNode2x1",
        13: "XNNDepthwiseConv2d:_XNNNodeConv",
        15: "XNNMultiply:_XNNNode2x1",
        16: "XNNSubtract:_XNNNode2x1",
        31: "XNNPReLU:_XNNNode2x1",
        37: "XNNBatchMatrixMultiply:_XNNNode2x1",
        39: "XNNConvTranspose2d:_XNNNodeConv",
    },
    "xvalue_union": {1: "XNNTensorValue", 2: "XNNQuantizedTensorValue"},
    "quant_params": {1: "PerChannelQuant", 4: "PerChannelGroupQuant"},
    "value": {5: "VkTensor"},
}
# Each list of dtypes is in the order of its enum, with a dash for a number that has none.
SCALAR_TYPES = (
    "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool"
    " qint8 quint8 qint32 bfloat16 quint4x2 quint2x4 - - - - bits16 float8_e5m2 float8_e4m3fn"
    " float8_e5m2fnuz float8_e4m3fnuz uint16 uint32 uint64"
)
XNNPACK_DTYPES = (
    "- float32 float16 int8 uint8 int32 int8 int32 int4 int8 int4 int8 int32 float32 bfloat16"
)
VULKAN_DTYPES = "bool uint8 int8 int32 float16 float32 float64 int64"
