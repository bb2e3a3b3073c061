"""An NVIDIA GPU."""

import functools

from explorer.devices.gpu.device import Device
from explorer.devices.gpu.hardware import Hardware

_device = Device(functools.cache(Hardware))
run, listing, shown = _device.run, _device.listing, _device.shown
