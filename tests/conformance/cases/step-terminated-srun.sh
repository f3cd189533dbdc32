# An srun that gets SIGTERM ends its step and exits with 137, whatever its tasks do about it.
for reaction in - 'exit 0'; do
  rm -f ready
  srun bash -c "trap '$reaction' TERM; touch ready; sleep 600 & wait" 2>/dev/null &
  await test -e ready
  kill -TERM $!
  status wait $!
done
await_empty
