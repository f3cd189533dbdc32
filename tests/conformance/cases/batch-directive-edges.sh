# A hash ends a directive even inside a word, a backslash protects, and an indented directive is off.
try() {
  printf '#!/bin/sh\n#SBATCH -H -J plain\n%s\ntrue\n' "$1" >a.sh
  echo "$1 -> $(squeue -h -j "$(sbatch --parsable a.sh 2>/dev/null)" -o '[%j]')"
}
try '#SBATCH -J run#1'
try '#SBATCH -J run\#1'
try "#SBATCH -J 'a'\"b\"c"
try '#SBATCH--job-name=tight'
try '  #SBATCH -J indented'
try '#sbatch -J lower'
try '#SBATCH'
printf '#!/bin/sh\n#SBATCH -J two words\ntrue\n' >stray.sh
printf '#!/bin/sh\n#SBATCH -J "open\ntrue\n' >open.sh
refused sbatch stray.sh
refused sbatch open.sh
