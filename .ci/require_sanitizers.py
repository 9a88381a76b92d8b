"""A pytest plugin for `.ci/sanitize`: no test passes unless its process has the sanitized core."""

from pathlib import Path

import pytest


@pytest.fixture(autouse=True, scope="session")
def sanitized_core():
    from ccm.core import native

    code = Path(native.__file__).read_bytes()
    for call in (b"__asan_report_load", b"__ubsan_handle_"):
        if call not in code:
            pytest.fail(f"{native.__file__} was built without sanitizers", pytrace=False)
