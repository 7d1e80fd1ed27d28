/* Finds the sanitizer runtime that a plugin was built for, from the names that it imports. */
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.h"
#include "loader/plugin.h"

enum { MOST_NAME_BYTES = 1 << 28 };

static bool read_section(int file, const Elf64_Ehdr *header, unsigned number, Elf64_Shdr *section) {
  const off_t at = (off_t)(header->e_shoff + (uint64_t)number * header->e_shentsize);
  return pread(file, section, sizeof *section, at) == sizeof *section;
}

/* The names of its dynamic symbols and of the libraries that it needs, with a NUL after each. */
static char *read_names(int file, size_t *length) {
  Elf64_Ehdr header;
  Elf64_Shdr section;
  if (read(file, &header, sizeof header) != sizeof header ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
    return NULL;
  for (unsigned i = 0; i < header.e_shnum && read_section(file, &header, i, &section); i++) {
    if (section.sh_type != SHT_DYNSYM) continue;
    if (!read_section(file, &header, section.sh_link, &section) ||
        section.sh_size > MOST_NAME_BYTES)
      return NULL;
    char *names = kd_allocate(section.sh_size + 1, 1);
    *length = (size_t)kd_max(0, pread(file, names, section.sh_size, (off_t)section.sh_offset));
    return names;
  }
  return NULL;
}

/* The path at which a compiler keeps a file of its own, or NULL. */
static char *ask(const char *compiler, const char *name) {
  kd_command command = {0};
  char *path;
  kd_command_add(&command, "%s", compiler);
  kd_command_add(&command, "-print-file-name=%s", name);
  const bool answered = kd_command_run(&command, &path);
  kd_command_free(&command);
  path[strcspn(path, "\n")] = '\0';
  if (answered && path[0] == '/') return path;
  free(path);
  return NULL;
}

static char *locate(const char *clang_name, const char *gcc_name) {
  struct utsname machine;
  uname(&machine);
  char *old_name = kd_format("libclang_rt.%s-%s.so", clang_name, machine.machine);
  char *new_name = kd_format("libclang_rt.%s.so", clang_name);
  char *path = ask("clang", old_name);
  if (!path) path = ask("clang", new_name);
  if (!path) path = ask("gcc", gcc_name);
  free(old_name);
  free(new_name);
  return path;
}

char *kd_runtime_for(const char *path) {
#ifdef KD_SANITIZED
  const int file = -1; /* this program has a runtime, and a second would clash with it */
  (void)path;
#else
  const int file = open(path, O_RDONLY | O_CLOEXEC);
#endif
  if (file < 0) return NULL;
  size_t length = 0;
  char *names = read_names(file, &length), *runtime = NULL;
  close(file);
  if (!names) return NULL;
  const char *needed = memmem(names, length, "libasan.so", strlen("libasan.so"));
  if (needed)
    runtime = kd_format("%s", needed);
  else if (memmem(names, length, "__asan_init", strlen("__asan_init")))
    runtime = locate("asan", "libasan.so");
  else if (memmem(names, length, "__ubsan_handle", strlen("__ubsan_handle")) &&
           !memmem(names, length, "libubsan.so", strlen("libubsan.so")))
    runtime = locate("ubsan_standalone", "libubsan.so");
  free(names);
  return runtime;
}
