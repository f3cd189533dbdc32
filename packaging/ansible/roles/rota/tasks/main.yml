---
- name: Check the inventory
  ansible.builtin.assert:
    that: groups['rota_controller'] | default([]) | length == 1
    fail_msg: The group rota_controller must hold exactly one host.
    quiet: true

- name: Install the packages
  ansible.builtin.import_tasks: packages.yml
  when: rota_packages | length > 0

- name: Write the config
  ansible.builtin.template:
    src: rota.toml.j2
    dest: /etc/rota/rota.toml
    mode: "0644"
    validate: rota doctor --config-only %s
  notify: Reload Rota

- name: Share the key
  ansible.builtin.import_tasks: key.yml

# After a host has moved between groups, the two would stop each other at every boot.
- name: Disable the unit of the other role
  ansible.builtin.systemd:
    name: "{{ rota_unused_unit }}"
    enabled: false

- name: Start the daemons
  ansible.builtin.systemd:
    name: "{{ item }}"
    enabled: true
    state: started
  loop: "{{ rota_units }}"
