jetson_gates:
  - name: speed
    type: command
    cmd: cat /opt/app/milliseconds
    figure: ([0-9]+)
    max_regression: 10%
    higher_is_better: false
