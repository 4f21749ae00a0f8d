cp "$MOLECULE_PROJECT_DIRECTORY/inventory/lab/make_payload.py" .
python make_payload.py
jetprov apply inventory.yml --tags libraries --skip-gate jit
jetprov jit inventory.yml --library /opt/jetprov/tracker/current --json >jit.json || [ $? = 3 ]
jetprov cache capture inventory.yml --library /opt/jetprov/tracker/current
