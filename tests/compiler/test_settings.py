"""What a user sets for the whole process changes no result."""

import subprocess
import sys

_SCRIPT = """
import decimal, warnings
import numpy as np
import explorer

x = np.linspace(-20, 20, 10**5)
cases = [(own, np.exp(own) + 0.1234567890123456) for own in (x, x.astype(np.float32))]
decimal.getcontext().prec = 3
np.set_printoptions(precision=1, legacy="1.13")
np.seterr(all="raise")
warnings.simplefilter("error")
source = "y(i) = shifted(exp(x(i))) * (i >= 0)"
for own, wanted in cases:
    names = {"x": own, "shifted": lambda value: value + 0.1234567890123456}
    np.testing.assert_allclose(explorer.run(source, **names), wanted, 4 * np.finfo(own.dtype).eps)
    np.testing.assert_equal(explorer.check(source, **names).ok, True)
"""


def test_print_options_decimals_strict_errors_and_no_asserts():
    done = subprocess.run([sys.executable, "-O", "-c", _SCRIPT], capture_output=True, text=True)
    assert not done.returncode, done.stderr
