# shellcheck shell=bash disable=SC2016 # Scripts are expanded where they run.
# A user who is only in LDAP, with a home on NFS that root cannot enter. It follows units.sh.

say 'starting LDAP and NFS'
mkdir -p /srv/ldap /srv/homes /homes /run/{slapd,nslcd} /var/lib/nfs/v4recovery
cat >/etc/ldap/slapd.conf <<'END'
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
database ldif
suffix o=lab
directory /srv/ldap
END
slapadd -f /etc/ldap/slapd.conf <<'END'
dn: o=lab
objectClass: organization
o: lab

dn: uid=ada,o=lab
objectClass: account
objectClass: posixAccount
uid: ada
cn: ada
uidNumber: 5001
gidNumber: 5001
homeDirectory: /homes/ada
loginShell: /bin/bash

dn: cn=physics,o=lab
objectClass: posixGroup
cn: physics
gidNumber: 5100
memberUid: ada
END
slapd -f /etc/ldap/slapd.conf -h ldap://127.0.0.1
printf 'uri ldap://127.0.0.1\nbase o=lab\n' | install -m 600 /dev/stdin /etc/nslcd.conf
nslcd
sed -i -E 's/^(passwd|group):.*/& ldap/' /etc/nsswitch.conf
await physics id ada

chmod 1777 /srv/homes
install -d -m 700 -o ada /srv/homes/ada
modprobe -a nfsd nfsv4
mount -t nfsd nfsd /proc/fs/nfsd
touch /var/lib/nfs/etab /etc/exports
exportfs -o rw,root_squash,fsid=0,no_subtree_check 127.0.0.1:/srv/homes
rpc.mountd --no-nfs-version 3
rpc.nfsd --no-nfs-version 3 --grace-time 10 --lease-time 10
mount -t nfs4 127.0.0.1:/ /homes
refused 'Permission denied' ls /homes/ada

say 'her jobs run there, with her groups'
printf '[[partition]]\nname = "physics"\nnodes = "ALL"\nallow_groups = ["physics"]\n' >>/etc/rota/rota.toml
systemctl reload rota-ctld
has Submitted as ada 'echo data >input
  sbatch --wait -p physics -i input -o logs/%u.out --wrap "cat; id -G; srun -o step.out pwd; sbcast input copy"'
has '^data 5001 5100 /homes/ada data$' as ada 'cat logs/ada.out step.out copy | xargs'
refused 'is for the groups physics' as user1 'sbatch -p physics --wrap true'
has 'agree on the ids of 1 user' rota doctor --user ada

say 'a database on NFS is refused'
echo 'state_dir = "/homes/state"' >/tmp/nfs.toml
refused 'it is on NFS' rota ctld --config /tmp/nfs.toml
refused 'FAULT .* is on NFS' env ROTA_CONF=/tmp/nfs.toml rota doctor
umount --lazy /homes
sed -i 's/ ldap$//' /etc/nsswitch.conf
