import pytest

from support.build import DEFAULT_MODEL, PROBE, run


def forcing(name):
    env = {"FREDNET_ISA": name}
    result = run(PROBE, "time", DEFAULT_MODEL, "CPU", "FP32", 1, 64, 64, 1, env=env, check=False)
    if "this processor lacks it" in result.stderr and name != "portable":
        pytest.skip(f"this processor lacks {name}")
    assert f"CPU ({name}, fp32)" in result.stderr
    return env


@pytest.fixture(scope="session", params=["avx512", "avx2", "portable"])
def isa(request):
    """Each that has its own kernels."""
    return forcing(request.param)


@pytest.fixture(scope="session", params=["avx512-zen", "avx512-vnni", "avx512", "avx2-vnni", "avx2"])
def integer_isa(request):
    """Each that multiplies in 16-bit integers."""
    return forcing(request.param)
