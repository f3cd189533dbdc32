# sacctmgr's default columns, widths and abbreviations.
sacctmgr -i create acc physics desc=group >/dev/null
sacctmgr -i add user name=user1 defaultaccount=physics >/dev/null
for entity in account user assoc qos; do sacctmgr list $entity; done
sacctmgr -p show user user1 withassoc
sacctmgr -n -s list user user1 format=account%12,user%-8,fair
sacctmgr -nP show users withassoc format=account,qos where user=user1 cluster=reference
sacctmgr -nP show cluster format=cluster
