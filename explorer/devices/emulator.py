"""The CUDA source and its launch code, on the CPU, lane by lane."""

from explorer.devices.gpu.device import Device
from explorer.devices.gpu.emulation import Emulator

_device = Device(Emulator)
run, listing, shown = _device.run, _device.listing, _device.shown
