python make_payload.py
