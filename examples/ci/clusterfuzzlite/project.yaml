# OSS-Fuzz also wants homepage, main_repo and primary_contact.
language: c
base_os_version: ubuntu-24-04
# The cases come from a custom mutator, and kerndiff's own code is not built for MemorySanitizer.
fuzzing_engines:
  - libfuzzer
sanitizers:
  - address
  - undefined
