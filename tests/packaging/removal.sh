# shellcheck shell=bash
# It follows units.sh.

say 'removing the packages keeps the key and the data'
cp /etc/rota/rota.key /tmp/key
has 'Removing rota ' dpkg --purge rota-compat rota
refused inactive systemctl is-active rota-ctld rota-noded
cmp /etc/rota/rota.key /tmp/key
has rota.db ls /var/lib/rota
