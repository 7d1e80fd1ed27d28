# bash completion for kerndiff. Commands and flags come from its help; anything else is a file.
_kerndiff() {
  local word=${COMP_WORDS[COMP_CWORD]} choices=
  if ((COMP_CWORD == 1)); then
    choices=$("$1" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')
  elif [[ $word == -* ]]; then
    choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(-[a-z-]*\) .*/\1/p')
  elif ((COMP_CWORD == 2)); then
    choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null |
      sed -n '1s/^usage: kerndiff [a-z]* \([a-z|]*\) .*/\1/p' | tr '|' ' ')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _kerndiff kerndiff
