#include "worker/source_lines.h"

#include <stdlib.h>
#include <string.h>

#include "base/command.h"

/* addr2line gives the innermost line first, and then each that it was inlined at. Of the user's,
 * the first is the access, and the last is where the kernel calls a helper that makes it. */
static char *users_line(char *lines) {
  const char *any = "an unknown line", *first = NULL, *last = NULL;
  for (char *line; (line = strsep(&lines, "\n"));) {
    if (!strchr(line, ':') || line[0] == '?') continue;
    char *remark = strstr(line, " (discriminator");
    if (remark) *remark = '\0';
    any = strrchr(line, '/') ? strrchr(line, '/') + 1 : line;
    if (strstr(line, "/kerndiff_emulate/") || strstr(line, "/include/c++/")) continue;
    if (!first) first = any;
    last = any;
  }
  return first && strcmp(first, last) != 0 ? kd_format("%s (from %s)", first, last)
                                           : kd_format("%s", first ? first : any);
}

static char *look_up(const char *site) {
  const char *plus = strrchr(site, '+');
  if (!plus) return kd_format("%s", site);
  kd_command command = {0};
  kd_command_add(&command, kd_on_path("addr2line") ? "addr2line" : "llvm-addr2line");
  kd_command_add_split(&command, "-i -e");
  kd_command_add(&command, "%.*s", (int)(plus - site), site);
  kd_command_add(&command, "%s", plus + 1);
  char *lines;
  if (!kd_command_run(&command, &lines)) lines[0] = '\0';
  char *line = users_line(lines);
  free(lines);
  kd_command_free(&command);
  return line;
}

static const char *line_of(const char *site, int length) {
  static kd_command known; /* each site, and then its line */
  for (int i = 0; i < known.count; i += 2)
    if (strncmp(known.words[i], site, length) == 0 && !known.words[i][length])
      return known.words[i + 1];
  kd_command_add(&known, "%.*s", length, site);
  char *line = look_up(known.words[known.count - 1]);
  kd_command_add(&known, "%s", line);
  free(line);
  return known.words[known.count - 1];
}

char *kd_with_source_lines(const char *text) {
  char *result;
  size_t length;
  FILE *out = kd_open_text(&result, &length);
  for (const char *open, *close; (open = strstr(text, "{{/")) && (close = strstr(open, "}}"));
       text = close + 2)
    fprintf(out, "%.*s%s", (int)(open - text), text, line_of(open + 2, (int)(close - open - 2)));
  fputs(text, out);
  fclose(out);
  return result;
}
