# shellcheck shell=bash
# Further hosts inside the guest. Each has its own systemd, disk, network namespace and firewall.

declare -A number=([head]=10 [n1]=11 [n2]=12 [login]=13)

# A switch, names, and root's ssh between all hosts.
prepare_hosts() {
  local host
  ip link add switch up type bridge
  ip address add 192.0.2.1/24 dev switch
  echo '127.0.0.1 localhost
192.0.2.1 guest' >/etc/hosts
  for host in "${!number[@]}"; do echo "192.0.2.${number[$host]} $host"; done >>/etc/hosts
  useradd --system sshd
  mkdir -p /root/.ssh /run/hosts
  ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
  cp /root/.ssh/{id_ed25519.pub,authorized_keys}
  echo "* $(</root/.ssh/id_ed25519.pub)" >/root/.ssh/known_hosts
  printf '%s\n' 'HostKey /root/.ssh/id_ed25519' 'Subsystem sftp internal-sftp' \
    'KexAlgorithms curve25519-sha256' >/etc/ssh/sshd_config
  mount -t tmpfs disks /run/hosts
}

# firewall HOST PORTS: lets in ssh and these, and refuses all else.
firewall() {
  nsenter --net="/run/netns/$1" nft "flush ruleset; table inet filter { chain input {
    type filter hook input priority 0; iif lo accept; ct state established,related accept;
    tcp dport { 22, $2 } accept; reject; }; }"
}

# Its disk is the guest's, with changes of its own that last from one boot to the next.
boot() {
  local host=$1 disk=/run/hosts/$1
  if [[ ! -d $disk ]]; then
    mkdir -p "$disk"/{changes,work,root}
    ip netns add "$host"
    ip link add name "to-$host" up master switch type veth peer name eth0 netns "$host"
    printf '%s\n' "address add 192.0.2.${number[$host]}/24 dev eth0" 'link set eth0 up' 'link set lo up' |
      ip -n "$host" -batch -
  fi
  mount -t overlay -o "lowerdir=/,upperdir=$disk/changes,workdir=$disk/work" disk "$disk/root"
  echo "$host" >"$disk/root/etc/hostname"
  for unit in lab-command systemd-logind systemd-user-sessions; do
    ln -sf /dev/null "$disk/root/etc/systemd/system/$unit.service"
  done
  systemd-run --quiet --collect --unit="host-$host" -p Type=notify -p Delegate=yes -p KillMode=mixed \
    -p TimeoutStartSec=10min systemd-nspawn --quiet --boot --keep-unit --register=no --notify-ready=yes \
    --link-journal=no --resolv-conf=off --directory="$disk/root" --machine="$host" \
    --network-namespace-path="/run/netns/$host"
  on "$host" 'mkdir -p /run/sshd; /usr/sbin/sshd'
}

halt() {
  mountpoint -q "/run/hosts/$1/root" || return 0
  systemctl kill --signal=KILL "host-$1" || true
  await 'inactive\|failed' systemctl is-active "host-$1"
  umount "/run/hosts/$1/root"
}

# on HOST SCRIPT: as root, in the folder with the packages.
on() {
  local init
  init=$(pgrep --parent "$(systemctl show --value --property=MainPID "host-$1")")
  nsenter --target="$init" --mount --uts --ipc --net --pid bash -ec "cd /opt/packages; $2" </dev/null
}

# each 'HOST...' FUNCTION [ARGUMENT]: on all of them at once.
each() {
  local host pid pids=()
  for host in $1; do
    "$2" "$host" "${@:3}" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid"; done
}
