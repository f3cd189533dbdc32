# A waiting job's features, nodes, GPUs and licenses can be changed or cleared.
for options in '-C small' '-w n1' '' '-p gpu --gres=gpu:1'; do
  sbatch -Q -H $options --wrap 'echo $SLURM_JOB_NODELIST $CUDA_VISIBLE_DEVICES'
done
status scontrol update JobId=1 Features=big Licenses=matlab:2
status scontrol update JobId=2 ReqNodeList=n2
status scontrol update JobId=3 ExcNodeList=n1,n3
status scontrol update JobId=4 Gres=gpu:2
squeue -h -S i -o '%f|%n|%x|%W|%b'
refused scontrol update JobId=1 Features=arm
scontrol release 1,2,3,4
await_empty
cat slurm-[1-4].out
