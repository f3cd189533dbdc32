# shellcheck shell=bash
# The role makes this guest a controller and node, and sets up the host login over ssh. After
# manual.sh, that host runs with another cluster's key.

say 'running the Ansible role'
rm -rf /etc/rota /var/lib/rota /var/spool/rota
cat >/tmp/inventory <<END
[rota_controller]
guest ansible_connection=local
[rota_compute]
guest rota_settings='node_port = 7818'
[rota_login]
login
[all:vars]
rota_packages=["$(echo /opt/packages/rota_*.deb)", "$(echo /opt/packages/rota-compat_*.deb)"]
END
boot login
play() {
  PYTHONPATH=/opt/pip ANSIBLE_PIPELINING=1 ANSIBLE_TIMEOUT=300 python3 -m ansible playbook \
    -i /tmp/inventory -e ansible_python_interpreter=/usr/bin/python3 -e ansible_become=false \
    ansible/site.yml </dev/null
}
has '^login .* failed=0' play
has '^guest$' on login 'cd /; srun hostname'
has ':7818' ss --listening --tcp --numeric
has '^0 faults' on login 'rota doctor'
