jetprov lab exec . agx-xavier-32.7.2-2 -- sh -c 'apt-get update && apt-get -y upgrade'
jetprov apply inventory.yml -e jetson_l4t=32.7.4 -e jetson_bsp_upgrade=true --allow-reboot \
    --canary agx-xavier-32.7.2-1 --json >upgrade.json || [ $? = 1 ]
