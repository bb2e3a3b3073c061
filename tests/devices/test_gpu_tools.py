"""The scripts for a real GPU run as far as they can without one."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_tma_verdicts_follow_the_documented_rules_and_a_difference_shows():
    tool = runpy.run_path(str(ROOT / "tools" / "check_gpu.py"))

    def documented(size, offset, shape, pitch, block):
        return not (offset % 16 or pitch % 16 or block[1] * size % 16) and max(block) <= 256

    tried, found = tool["disagreements"](documented)
    assert tried > 1000 and found == []
    assert 0 < len(tool["disagreements"](lambda *_: True)[1]) < tried
    assert all((ROOT / name).exists() for name in tool["TESTS"])


@pytest.mark.slow
def test_the_benchmark_verifies_each_case():
    command = sys.executable, "-m", "benchmarks.gpu", "--rehearse", "--entries", "3000", "--seconds", "0"
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count("target") == 7 and "not verified" not in done.stdout, done.stderr
