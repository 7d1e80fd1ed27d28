/* emit_call TARGET OPTIONS VERSION FILE
 *
 * Prints the program that `minimize --emit c` would, for a case that is neither wrong nor shrunk.
 * That program passes only if it hands the library every attribute in its right place. */
#include <stdlib.h>

#include "corpus/corpus.h"
#include "report/repro/c.h"

int main(int count, char **arguments) {
  static kd_session session;
  static kd_finding finding = {.message = "a call that passes", .verdict.kind = KD_WRONG_VALUE};
  kd_file file;
  kd_error error = {.text = "usage: emit_call TARGET OPTIONS VERSION FILE"};
  if (count != 5 || !kd_read_cases(arguments[4], NULL, &file, &error)) {
    fprintf(stderr, "%s\n", error.text);
    return EXIT_FAILURE;
  }
  static const kd_settings settings;
  session.settings = &settings;
  session.plugin.stem = arguments[1];
  session.plugin.options = arguments[2];
  snprintf(session.description.version, sizeof session.description.version, "%s", arguments[3]);
  session.profile = file.profiles[file.entries[0].profile];
  kd_entry_fill(&file.entries[0], &finding.sequence);
  return kd_emit_c(stdout, &(kd_emission){&session, &finding}, &error) ? EXIT_SUCCESS
                                                                       : EXIT_FAILURE;
}
