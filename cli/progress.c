#include <inttypes.h>
#include <unistd.h>

#include "cli/cli.h"

static bool showing;

void kd_show_progress(kd_session *session, const char *doing) {
  static double began, drawn;
  static pid_t host; /* of the session that they are for */
  static int terminal = -1;
  if (terminal < 0) terminal = isatty(STDERR_FILENO);
  if (!terminal) return;
  const double now = kd_now();
  if (session->host.process != host) began = drawn = now;
  host = session->host.process;
  if (now - drawn < 0.2) return;
  drawn = now;
  showing = true;
  char line[80];
  snprintf(line, sizeof line, "%.24s: %s, %.0f s, %" PRId64 " cases, %d found",
           session->plugin.argument, doing, now - began, session->tally.cases,
           kd_findings_reported(&session->findings));
  fputc('\r', stderr);
  kd_print_plain(stderr, line, 0);
  fputs("\033[K", stderr);
}

void kd_clear_progress(void) {
  if (showing) fputs("\r\033[K", stderr);
  showing = false;
}
