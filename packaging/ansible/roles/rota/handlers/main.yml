---
# The node daemon first: the controller is reloaded through it.
- name: Reload Rota
  ansible.builtin.systemd:
    name: "{{ item }}"
    state: reloaded
  loop: "{{ rota_units | reverse | list }}"
