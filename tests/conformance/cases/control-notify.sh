# scontrol notify shows a message to whoever runs the job's srun.
srun sh -c 'touch started; until [ -e go ]; do sleep 0.1; done' 2>messages &
await test -e started
status scontrol notify 1 maintenance at noon
await grep maintenance messages
grep -o 'maintenance at noon' messages
touch go
wait $!
echo "exit $?"
refused scontrol notify 99 hello
