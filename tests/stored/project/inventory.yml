all:
  hosts:
    agx-orin-35.4.1-1:
