"""Provisioning and remediation for NVIDIA Jetson fleets."""
