---
- name: Copy the package files
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: "{{ rota_package_folder }}/"
    mode: "0644"
  loop: "{{ rota_packages }}"

# In one transaction, since rota-compat needs exactly its own version of rota.
- name: Install the .deb files
  ansible.builtin.apt:
    deb: "{{ rota_package_copies | join(',') }}"
  when: rota_packages[0].endswith('.deb')

- name: Install the .rpm files
  ansible.builtin.dnf:
    name: "{{ rota_package_copies }}"
    disable_gpg_check: true
  when: rota_packages[0].endswith('.rpm')
