"""Measurements that a change must not break. One kind a file, all on the contract in `contract.py`."""
