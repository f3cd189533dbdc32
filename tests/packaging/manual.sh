# shellcheck shell=bash
# Follows "A cluster" in docs/install.md word for word, on four hosts with only its ports open.

say 'booting head, n1, n2 and login'
each 'head n1 n2 login' boot
firewall head 6817
firewall n1 6818
firewall n2 6818
firewall login 22

# Each block of commands that begins with `# on HOSTS` goes into a file.
awk '/^```/ { file = "" } /^# on / { file = "/tmp/block-" ++count } file { print >file }' install.md
for block in /tmp/block-*; do
  say "$(head -n 2 "$block" | xargs -d '\n')"
  each "$(sed -n '1{s/^# on //;s/,\| and//g;p}' "$block")" on "$(<"$block")" >/tmp/shown 2>&1 ||
    fail "$(</tmp/shown)"
done
for line in '^n1$' '^n2$' '^batch\* .* n\[\?[12]' '^0 faults, 0 warnings$'; do has "$line" cat /tmp/shown; done

say 'a user runs a job across the nodes'
has '^user1 n2$' on login "cd /tmp; setpriv --reuid=user1 --regid=user1 --init-groups \
  srun -N 2 sh -c 'echo \$(id -un) \$(hostname)'"

say 'the doctor finds a closed port, and ids that differ'
firewall n1 22
on n2 'sed -i s/^user2:/other:/ /etc/passwd'
# A node keeps what it has looked up for a moment.
await 'FAULT .* uid [0-9]* is user2 here, and other on n2' on login 'rota doctor'
refused 'let TCP port 6818 through the firewall of n1' on login 'rota doctor'
