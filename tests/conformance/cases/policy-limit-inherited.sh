# A user inherits an account's Max limits and QOS, and none of its Grp limits.
sacctmgr -i add qos high >/dev/null
sacctmgr -i add account Science MaxJobs=4 GrpJobs=9 MaxTRES=cpu=8,mem=2G QOS=normal,high >/dev/null
sacctmgr -i add account physics Parent=science MaxWall=90 >/dev/null
sacctmgr -i add user user1 Account=physics MaxJobs=2 >/dev/null
sacctmgr -i add user user2 Account=physics >/dev/null
sacctmgr -i modify user user2 set QOS-=normal >/dev/null
sacctmgr -P show assoc tree format=Account,User,MaxJobs,GrpJobs,MaxTRES,MaxWall,QOS
sacctmgr -nP show assoc woplimits user=user1 format=User,MaxJobs,MaxWall
