---
# Package files on the machine that runs Ansible, rota's first. Empty if Rota is already installed.
rota_packages: []

# How other hosts reach the controller.
rota_controller_address: "{{ groups['rota_controller'] | first }}"

# Lines for rota.toml that come before its tables, such as `cluster = "lab"`.
rota_settings: ""

# The tables of rota.toml, which only the controller gets.
rota_tables: |
  [[node]]
  names = "{{ groups['rota_compute'] | join(',') }}"

  [[partition]]
  name = "batch"
  nodes = "ALL"
  default = true
