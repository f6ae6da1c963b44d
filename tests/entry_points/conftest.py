import pytest

from tests.entry_points.kernel import Kernel


@pytest.fixture
def start(tmp_path):
    kernels = []

    def start_kernel(**options):
        kernels.append(Kernel(tmp_path, **options))
        return kernels[-1]

    yield start_kernel
    for kernel in kernels:
        kernel.close()
