jetprov apply inventory.yml --gates --json >gates.json
