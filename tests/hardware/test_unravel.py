import numpy as np
import pytest

import explorer


@pytest.mark.parametrize("order", [None, "C", "f", b"F"])
def test_every_spelling_of_an_order_that_numpy_takes(order):
    arguments = {"indices": [7, 2], "shape": (3, 4), "order": order}
    np.testing.assert_array_equal(explorer.unravel_index(**arguments), np.unravel_index(**arguments))


@pytest.mark.parametrize("order", ["K", "", 0, np.zeros(2)])
def test_other_orders_are_refused(order):
    with pytest.raises(explorer.TensorError, match="order"):
        explorer.unravel_index(7, (3, 4), order)
