---
# ansible-playbook -i inventory.yml site.yml
- name: Set up a Rota cluster
  hosts: rota_controller:rota_compute:rota_login
  become: true
  gather_facts: false
  # Or other hosts would be pointed at a controller that was not set up.
  any_errors_fatal: true
  roles:
    - rota
