---
- name: Make the key, unless there is one
  ansible.builtin.command:
    cmd: rota keygen /etc/rota/rota.key
    creates: /etc/rota/rota.key
  when: rota_is_controller | bool

- name: Read the key on the controller
  ansible.builtin.slurp:
    src: /etc/rota/rota.key
  delegate_to: "{{ groups['rota_controller'] | first }}"
  register: rota_key
  no_log: true
  when: not rota_is_controller | bool

# The key is not text, so it travels as base64, and on standard input, where no other user sees it.
- name: Give the key to the other hosts
  ansible.builtin.shell:
    cmd: |
      set -eu
      umask 077
      cd /etc/rota
      base64 -d >rota.key.new
      if cmp -s rota.key.new rota.key; then rm rota.key.new; else mv rota.key.new rota.key && echo new; fi
    stdin: "{{ rota_key.content }}"
  register: rota_key_copy
  changed_when: rota_key_copy.stdout == 'new'
  no_log: true
  when: not rota_is_controller | bool
  notify: Reload Rota
