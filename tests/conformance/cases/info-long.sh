# sinfo -l and -Nl add a date line and more columns.
scontrol update NodeName=n2 State=DRAIN Reason='new disk'
sinfo -l -p batch,gpu | tail -n +2
sinfo -N -l -p batch | tail -n +2
