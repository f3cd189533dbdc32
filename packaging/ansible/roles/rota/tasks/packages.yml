---
- name: Copy the package files
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: "{{ rota_package_folder }}/"
    mode: "0644"
  loop: "{{ rota_packages }}"

# The apt module weighs each file alone, and rota-compat needs exactly its own version of rota.
- name: Install the .deb files
  ansible.builtin.command:
    argv: "{{ ['apt-get', 'install', '--yes'] + rota_package_copies }}"
  environment:
    DEBIAN_FRONTEND: noninteractive
    LC_ALL: C
  register: rota_apt
  changed_when: "'Setting up' in rota_apt.stdout"
  when: rota_packages[0].endswith('.deb')

- name: Install the .rpm files
  ansible.builtin.dnf:
    name: "{{ rota_package_copies }}"
    disable_gpg_check: true
  when: rota_packages[0].endswith('.rpm')
