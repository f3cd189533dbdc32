---
rota_is_controller: "{{ 'rota_controller' in group_names }}"
rota_node_unit: "{{ 'rota-noded' if 'rota_compute' in group_names else 'rota-login' }}"
rota_unused_unit: "{{ 'rota-login' if 'rota_compute' in group_names else 'rota-noded' }}"
rota_units: "{{ (['rota-ctld'] if rota_is_controller | bool else []) + [rota_node_unit] }}"
rota_package_folder: /var/cache/rota
rota_package_copies: "{{ rota_packages | map('basename') | map('regex_replace', '^', rota_package_folder ~ '/') | list }}"
