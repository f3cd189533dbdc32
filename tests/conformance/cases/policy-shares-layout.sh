# sshare shows accounts and the caller, or the users and accounts that are asked for.
sacctmgr -i add account physics Fairshare=3 >/dev/null
sacctmgr -i add user user1,user2 Account=physics >/dev/null
await prints 0.500000 sshare -n -P -U -u user2 -o NormShares
sshare | head -n 3
as user1 sshare -o Account,User,RawShares
sshare -A physics -a -p -o Account,User,NormShares
sshare -u user2 -n -P -o Account,User
