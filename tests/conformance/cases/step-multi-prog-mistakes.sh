# A --multi-prog file may hold comments, lists, quotes and *; one that leaves a rank out is refused.
printf '%s\n' '# ranks and programs' "0,3 echo 'two  spaces' %t" '' '* echo rest %t' >good
srun -l -n 4 --multi-prog good | sort
echo '0-1 true' >short
refused srun -n 3 --multi-prog short
refused srun -n 1 --multi-prog missing
