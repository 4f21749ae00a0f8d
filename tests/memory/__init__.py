"""Boards in this process's memory, on which the real engine and the real agent run in milliseconds.

| File | Job |
|---|---|
| `root.py` | A board's private root file system, which only its own threads see |
| `agent.py` | The agent's code as a thread on that root, and the link to it |
| `systemd.py`, `jetson.py` | The programs that are Python functions here |
| `board.py` | One board: its programs, clock, logins, reboots and faults |
| `lab.py` | Several boards, put in the place of SSH, and a workspace on them |

`test_contract.py` runs the same tests on one of these boards and on a lab board.
"""
