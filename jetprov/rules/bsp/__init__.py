"""Rules about the BSP, the kernel, the firmware and apt's sources."""
