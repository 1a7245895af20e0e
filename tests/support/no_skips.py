"""A pytest plugin: in CI a skipped test fails, so that a missing program cannot hide what it would have checked.

Tests of outside samples and data, which a checkout does not hold, may still skip: their reason names `../shared`.
"""

import os

import pytest


def fail_if_skipped(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if "../shared" not in reason:
            report.outcome = "failed"
            report.longrepr = f"No test may skip in CI. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))
