# cluster: limits
# With Fairshare=parent a user has no shares, and an account's users compete with its siblings.
sacctmgr -i add account physics >/dev/null
sacctmgr -i add account optics Parent=physics Fairshare=parent >/dev/null
sacctmgr -i add user user1 Account=physics Fairshare=parent >/dev/null
sacctmgr -i add user user2 Account=physics >/dev/null
sacctmgr -i add user daemon Account=optics Fairshare=3 >/dev/null
await eval 'sshare -a | grep daemon'
sshare -aP -o Account,User,RawShares,NormShares
sacctmgr -nP show assoc user=user1 format=User,Fairshare
