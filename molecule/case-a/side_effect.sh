jetprov apply inventory.yml -e jetson_l4t=32.4.3 -e jetson_bsp_upgrade=true --allow-reboot \
    --canary agx-xavier-32.3.1-1 --json >upgrade.json || [ $? = 1 ]
