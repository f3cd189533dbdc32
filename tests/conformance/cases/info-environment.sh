# SINFO_* variables stand in for options, and the command line wins.
export SINFO_FORMAT='%R %D %N'
SINFO_PARTITION=gpu,debug sinfo
SINFO_PARTITION=gpu sinfo -p batch
SINFO_SORT=-P sinfo -h
sinfo -h -p gpu -o %c
