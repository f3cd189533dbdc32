# scontrol show licenses counts those in use.
show() { scontrol show licenses "$@" | grep -oE '(LicenseName|Total|Used|Free)=[^ ]*' | xargs; }
show
sbatch -Q -L matlab:1 --wrap 'sleep 600'
await_state 1 RUNNING
show matlab
scancel 1
await_empty
show
