"""Shows arrays as pictures."""

import numpy as np


def show(**images: np.ndarray) -> None:
    """Draws matrices side by side, each under its name and shape."""
    import matplotlib.pyplot as plt

    _, axes = plt.subplots(1, len(images), figsize=(2.6 * len(images), 2.8), dpi=90, squeeze=False)
    for axis, (name, image) in zip(axes[0], images.items(), strict=True):
        axis.imshow(image, cmap="gray", interpolation="nearest")
        axis.set_title(f"{name}, {image.shape[0]} × {image.shape[1]}", fontsize=10)
        axis.set_axis_off()
    plt.show()
