# shellcheck shell=bash
# Opens `jobfit watch` below the shell of an interactive job. Install this file where such shells
# source it, such as /etc/profile.d. A user opts out with JOBFIT_NO_WATCH=1.
if [[ $- == *i* && -t 0 && -z ${TMUX-}${JOBFIT_NO_WATCH-} ]] &&
  [[ -n ${SLURM_JOB_ID-}${LSB_JOBID-}${PBS_JOBID-}${SGE_TASK_ID-} ]] &&
  command -v tmux >/dev/null && command -v jobfit >/dev/null; then
  # A dedicated tmux server starts inside the job, and exits with the shell.
  tmux -L "jobfit-$$" new-session "${SHELL:-bash}; tmux kill-session" \; \
    split-window -d -l 12 'jobfit watch' && exit
fi
