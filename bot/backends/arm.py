from bot.backends import Backend

BACKEND = Backend(
    "arm",
    folders=("arm",),
    flows=("arm_ethos_u55", "arm_ethos_u85", "arm_tosa_fp", "arm_tosa_int"),
    borrowed=("cortex_m/quantizer", "cortex_m/quantizer_reporter.py"),
    shared_code_flows=("arm_tosa_fp", "arm_tosa_int"),
    quantizer_flows=("arm_tosa_int",),
    packages=("executorch[ethos-u]",),
    # Otherwise the reference model starts gdb for each invalid graph, which takes 10 s or more.
    variables={"TOSA_MODEL_NO_BACKTRACE": "1"},
    minutes=25,
    is_in_wheel=False,
    simulators={
        "arm_ethos_u55": "FVP_Corstone_SSE-300_Ethos-U55",
        "arm_ethos_u85": "FVP_Corstone_SSE-320",
    },
    lowers_in_python=True,
    reasons=("executorch.exir.backend.utils:WhyNoPartitionReporter.report_reject",),
)
