jetprov audit inventory.yml --json >audit.json || [ $? = 3 ]
