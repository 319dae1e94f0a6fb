from tests.benchmarks.scale import measure_scale


def test_the_benchmark_runs_the_real_command():
    figures = measure_scale(100)
    assert figures.cases == 100
    assert 10 < figures.megabytes < 300
