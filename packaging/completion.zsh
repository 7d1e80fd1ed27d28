#compdef kerndiff
# Commands and flags come from its help; anything else is a file.
local -a choices
if ((CURRENT == 2)); then
  choices=(${(f)"$($words[1] --help | sed -n 's/^  \([a-z]*\)  */\1:/p')"})
  _describe command choices
elif [[ $PREFIX == -* ]]; then
  choices=(${(f)"$($words[1] $words[2] --help 2>/dev/null | sed -n 's/^  \(-[a-z-]*\) [A-Z,]*  */\1:/p')"})
  _describe flag choices
else
  _files
fi
