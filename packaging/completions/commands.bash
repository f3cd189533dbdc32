# shellcheck shell=bash
# Completes Slurm's and PBS's commands. Options come from --help, and names from the cluster.

# Tab must not hang while the controller is away.
_rota_ask() { ROTA_PATIENCE=0 timeout 2 rota "$@" 2>/dev/null; }

_rota_words() {
  local command=$1 word=$2 option=$3
  if [[ $word == -* ]]; then
    _rota_ask "$command" --usage | grep -oE -- '[[|]--?[[:alpha:]][[:alnum:]-]*' | cut -c 2-
    return
  fi
  case $command:$option in
    s*:--partition | sbatch:-p | salloc:-p | srun:-p | squeue:-p | sinfo:-p | qsub:-q)
      _rota_ask sinfo -h -o %R
      ;;
    s*:--nodelist | s*:--exclude | s*:-w) _rota_ask sinfo -h -N -o %N ;;
    s*:--job | s*:--jobs | s*:--jobid | s*:-j | scancel:* | seff:* | qdel:* | qhold:* | qrls:* | qstat:*)
      _rota_ask squeue -h --me -o %F
      ;;
  esac
}

_rota_command() {
  local word=$2 option=$3
  # Bash makes a word of the = in --partition=batch.
  [[ $word != = ]] || word=
  [[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
  mapfile -t COMPREPLY < <(_rota_words "${1##*/}" "$word" "$option" | sort -u |
    while read -r found; do [[ $found != "$word"* ]] || echo "$found"; done)
}
