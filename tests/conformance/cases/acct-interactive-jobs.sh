# Jobs of srun and salloc have numbered steps and no batch row.
srun -J direct -w n1 -n 2 sh -c 'exit 2'
salloc -J shell -w n2 sh -c 'srun -J inner true; srun false; true'
await prints 'FAILED FAILED COMPLETED COMPLETED FAILED' sh -c 'sacct -n -P -o State | xargs'
sacct -P -o JobID,JobName,AllocCPUS,NodeList,State,ExitCode
