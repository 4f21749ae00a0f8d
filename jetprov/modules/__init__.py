"""What a task can do. One kind a file, all on the contract in `contract.py`."""
