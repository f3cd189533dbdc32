# Accounts can be moved, a user can leave one, and a change that changes nothing fails.
sacctmgr -i add account science,physics,biology >/dev/null
sacctmgr -i add user user1 Account=physics,biology >/dev/null
sacctmgr -i modify account physics set Parent=science >/dev/null
sacctmgr -nP show user user1 format=User,DefaultAccount
sacctmgr -i modify user user1 set DefaultAccount=biology >/dev/null
sacctmgr -i delete user user1 Account=physics >/dev/null
sacctmgr -nP show assoc format=Account,User,ParentName | sort
for change in 'add account physics' 'modify user nobody set MaxJobs=1' 'delete user nobody'; do
  # shellcheck disable=SC2086
  sacctmgr -i $change >/dev/null 2>&1
  echo "exit $?"
done
