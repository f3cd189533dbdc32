# The format letters for a partition's limits and rules.
sinfo -o '%R|%a|%l|%L|%s|%g|%p|%M|%D|%A'
sinfo -p gpu -O 'PartitionName:|,Time:|,DefaultTime:|,PriorityTier:|,Nodes:|,NodeAIOT:'
